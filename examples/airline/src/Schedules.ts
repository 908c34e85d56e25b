import { Layer } from "effect"
import { SpecRegistry } from "effect-spec-agents"
import {
  DeleteRoutine,
  ListRoutines,
  PauseRoutine,
  ResumeRoutine,
  Routines,
  ScheduleRoutine
} from "effect-spec-agents/agent"
import { Desk } from "./Airline.ts"

/** By these, people have the desk asked something at set times. The desk itself is not given them. */
export const specs = SpecRegistry.make(ScheduleRoutine, ListRoutines, PauseRoutine, ResumeRoutine, DeleteRoutine)

export const layer = Layer.provideMerge(specs.layer, Routines.layer({ agents: [Desk] }))

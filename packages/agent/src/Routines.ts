import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { DeclarationError } from "effect-spec-agents"
import type { Arguments } from "#kernel"
import { PrincipalResolver } from "./PrincipalResolver.ts"

interface SchedulableWorkflow {
  readonly name: string
  readonly arguments: Arguments.Arguments<unknown>
}

export interface RoutineOptions {
  /** The agents that may be given a prompt. `Recovery.layer` fires those routines. */
  readonly agents?: ReadonlyArray<{ readonly name: string }> | undefined
  /** The workflows that may be started. `Workflows.layer` fires those routines. */
  readonly workflows?: ReadonlyArray<SchedulableWorkflow> | undefined
  /** How many routines one principal may have, paused ones too. 20 unless set. */
  readonly perPrincipal?: number | undefined
  /** How far apart a routine's times must be. 15 minutes unless set. */
  readonly minInterval?: Duration.Input | undefined
}

/** What may be scheduled, and how much. */
export class Routines extends Context.Service<
  Routines,
  {
    readonly agents: ReadonlyArray<{ readonly name: string }>
    readonly workflows: ReadonlyArray<SchedulableWorkflow>
    readonly perPrincipal: number
    readonly minInterval: Duration.Duration
    readonly resolver: PrincipalResolver["Service"]
  }
>()("effect-spec-agents/Routines") {
  /** It throws if a limit is wrong, or a workflow takes a secret. */
  static layer(options: RoutineOptions): Layer.Layer<Routines, never, PrincipalResolver> {
    const { agents = [], workflows = [], perPrincipal = 20 } = options
    if (!(Number.isSafeInteger(perPrincipal) && perPrincipal >= 1))
      throw new DeclarationError("Routines", "perPrincipal must be an integer of at least 1.")
    // To the specs, a routine's `args` are plain JSON, which they audit and show.
    const secretive = workflows.find((workflow) => workflow.arguments.hasSecrets)
    if (secretive) {
      throw new DeclarationError(
        "Routines",
        `the workflow "${secretive.name}" takes a secret argument, which a routine would show; look it up in a step.`
      )
    }
    const minInterval = Option.getOrThrowWith(
      Duration.fromInput(options.minInterval ?? "15 minutes"),
      () => new DeclarationError("Routines", 'minInterval must be a duration, such as "1 hour".')
    )
    return Layer.effect(
      Routines,
      Effect.map(PrincipalResolver, (resolver) => ({ agents, workflows, perPrincipal, minInterval, resolver }))
    )
  }
}

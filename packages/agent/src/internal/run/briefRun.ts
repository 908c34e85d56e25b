import * as Effect from "effect/Effect"
import type { CurrentPrincipal, NotFound, NotPermitted } from "effect-spec-agents"
import { AgentStore } from "../../AgentStore.ts"
import type { Run } from "../../Run.ts"
import type { StoreError } from "../../records/Scoped.ts"
import { viewRun } from "./views.ts"

export type LookupError = NotFound | NotPermitted | StoreError

/** A run as clients are sent it. It has no steps, so its events are not read. */
export const briefRun = (runId: string): Effect.Effect<Run, LookupError, AgentStore | CurrentPrincipal> =>
  AgentStore.use((store) => Effect.flatMap(store.runs.get(runId), (record) => viewRun(store, record)))

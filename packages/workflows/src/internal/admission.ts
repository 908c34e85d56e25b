import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type * as Semaphore from "effect/Semaphore"
import { PreconditionFailed, Principal } from "effect-spec-agents"
import { RunLimits } from "effect-spec-agents/agent"
import { clean, currentOwner, inheritedLabel, type Scoped } from "#agent"
import type { Driver } from "./driver.ts"
import type { Served } from "./pass.ts"
import type { ExecutionRecord, WorkflowRepository } from "./records.ts"

export interface Admitting {
  readonly repository: WorkflowRepository
  readonly driver: Driver
  /** Makes counting an owner's executions and adding one a single step in this process. */
  readonly admission: Semaphore.Semaphore
}

/** Adds an execution of the principal's and wakes it, or gives the one that has its key. */
export const admit: (
  serving: Admitting,
  workflow: Served,
  execution: { readonly id: string; readonly args: Schema.JsonObject; readonly key: string | undefined }
) => Scoped<{ readonly record: ExecutionRecord; readonly isRepeat: boolean }, PreconditionFailed> = Effect.fnUntraced(
  function* ({ repository, driver, admission }, { name, revision }, { id, args, key }) {
    const [owner, { perPrincipal }, label] = [yield* currentOwner, yield* RunLimits, yield* inheritedLabel]
    const record: ExecutionRecord = {
      id,
      owner,
      workflow: name,
      revision,
      args,
      ...(label !== clean && { label }),
      createdAt: yield* Clock.currentTimeMillis,
      status: "running",
      turn: 0,
      tries: 0,
      version: 1
    }

    const earlier = key === undefined ? Effect.undefined : repository.byKey(key)
    const add = Effect.gen(function* () {
      if ((yield* repository.running(owner)) >= perPrincipal) {
        const message = `You have ${perPrincipal} workflows under way. Wait for one to end, or cancel one.`
        return yield* new PreconditionFailed({ status: 429, code: "too_many_runs", message })
      }
      // Another node may have been given the same key at the same time.
      return (yield* repository.create(record, key)) ? undefined : yield* earlier
    })
    const repeated = yield* admission.withPermit(
      Effect.flatMap(earlier, (found) => (found ? Effect.succeed(found) : add))
    )
    if (repeated) return { record: repeated, isRepeat: true }
    yield* driver.wake(record, yield* Principal)
    return { record, isRepeat: false }
  }
)

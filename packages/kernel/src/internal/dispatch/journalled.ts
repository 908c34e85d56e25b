import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { CallJournal } from "../../CallJournal.ts"
import type { DispatchHost } from "../../Spec.ts"
import type { Transactions } from "../../Transactor.ts"
import { Call, type Options, outputOf } from "./call.ts"
import type { Draft } from "../declaration/draft.ts"
import { cannotRehearse, Rehearsing } from "./rehearsing.ts"
import type { Stage, Task } from "./stage.ts"

const both = <I, A>(first?: (input: I) => Effect.Effect<A>, last?: (input: I) => Effect.Effect<A>) =>
  first && last ? (input: I) => Effect.andThen(first(input), last(input)) : (last ?? first)

/** A journal's hooks, and then those of the call's own options, which have the last word. */
const joined = (journal: DispatchHost<Schema.JsonObject>, options: Options): Options => ({
  ...options,
  gate: both(journal.gate, options.gate),
  beforeCommit: both<Schema.JsonObject, unknown>(journal.beforeCommit, options.beforeCommit)
})

/** Has the `CallJournal` record a write that no host records. A rehearsal leaves no record, and must roll it back. */
export const journalled =
  ({ name }: Draft, { connection }: Transactions, pipeline: Stage<Call>): Stage<Call> =>
  (call) =>
    Effect.withFiber((fiber) => {
      const { settings, caller, raw, options } = call
      const rehearsing = fiber.getRef(Rehearsing)
      if (rehearsing && rehearsing !== connection) return cannotRehearse(name)
      if (rehearsing || !options.recordAs) return pipeline(call) ?? Effect.void
      const recorded = fiber.getRef(CallJournal)(
        { arguments: raw, key: undefined, isDirect: true, ...caller, ...options.recordAs },
        (host) =>
          outputOf(pipeline, () => new Call(settings, caller, raw, joined(host, options))) as Task<Schema.JsonObject>
      )
      return Effect.map(recorded, (output) => (call.output = output))
    })

import * as Effect from "effect/Effect"
import type { Dispatch } from "./dispatch.ts"
import type { Failure } from "./failures.ts"
import type { Passed } from "./gate.ts"
import { afterItem, writeItems } from "./items.ts"
import { attempt } from "./outcome.ts"
import { callOutside } from "./outside.ts"
import { Begun, callInTransaction, hasOwnClient, startOwnClient, writeOnce } from "./ownClient.ts"
import type { Rows } from "./present.ts"
import { recordStart, Started } from "./transaction.ts"

/** Writes the intent of a call to the outside, and leaves the call until that has committed. */
const startIntent = Effect.fnUntraced(function* (call: Dispatch, passed: Passed) {
  const { decoded, subjects } = passed.admitted
  // An intent that a client of its own writes may outlast this transaction from now on.
  const isEarly = hasOwnClient(call.draft)
  if (isEarly) yield* recordStart(call)
  const { items } = yield* writeItems(call, passed, subjects[0]!, (subject) =>
    attempt(() => call.draft.service!(subject))
  )
  if (!isEarly) yield* recordStart(call)
  return callOutside(call, decoded, items[0])
})

/** Calls the service and fetches its row again. A selector's rows are those that it found. */
export const serve = (call: Dispatch, passed: Passed): Effect.Effect<Rows | Started, Failure> => {
  const { draft, transactions } = call
  const { page, subjects } = passed.admitted
  const { service } = draft
  if (!service) return Effect.succeed(page ?? { items: [subjects[0]!.instance] })
  if (draft.outside && !call.isRehearsal) return startIntent(call, passed)
  if (transactions.connection === undefined) {
    return writeItems(call, passed, subjects[0]!, (subject, index) =>
      Effect.tap(
        attempt(() => service(subject)),
        afterItem(call, passed, index)
      )
    )
  }
  if (hasOwnClient(draft)) return startOwnClient(call, passed)
  return Effect.catchIf(
    writeItems(call, passed, subjects[0]!, (subject, index) => callInTransaction(call, subject, index)),
    (error) => error instanceof Begun,
    (begun) => Effect.succeed(new Started(writeOnce(call, passed, begun)))
  )
}

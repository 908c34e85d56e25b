import * as Effect from "effect/Effect"
import type { Subject } from "../declaration/draft.ts"
import type { Dispatch } from "./dispatch.ts"
import type { Failure } from "./failures.ts"
import type { Passed } from "./gate.ts"
import { afterItem, writeItems } from "./items.ts"
import { attempt } from "./outcome.ts"
import { callOutside } from "./outside.ts"
import { Begun, callInTransaction, hasOwnClient, startOwnClient, writeOnce } from "./ownClient.ts"
import type { Rows } from "./present.ts"
import { AfterCommit, recordStart } from "./transaction.ts"

/** Calls the service and fetches its row again. A selector's rows are those that it found. */
export const serve = (call: Dispatch, passed: Passed): Effect.Effect<Rows | AfterCommit, Failure> => {
  const { draft, transactions, enclosure } = call
  const { decoded, page, subjects } = passed.admitted
  const { service } = draft
  if (!service) return Effect.succeed(page ?? { items: [subjects[0]!.instance] })

  const write = <E>(callService: (subject: Subject, index: number) => Effect.Effect<unknown, E>) =>
    Effect.flatMap(writeItems(call, passed, subjects[0]!, callService), (rows): Effect.Effect<Rows | AfterCommit> =>
      // What was written is then the intent, and the call itself waits until that has committed.
      draft.outside && !call.isRehearsal
        ? Effect.as(recordStart(call), callOutside(call, decoded, rows.items[0]))
        : Effect.succeed(rows)
    )

  if (transactions.connection === undefined && !enclosure) {
    if (!call.isAtomic) return Effect.succeed(new AfterCommit(writeOnce(call, passed)))
    // The app's Transactor opens no transactions.
    return write((subject, index) =>
      Effect.tap(
        attempt(() => service(subject)),
        afterItem(call, passed, index)
      )
    )
  }
  if (hasOwnClient(draft)) return startOwnClient(call, passed)
  return Effect.catchIf(
    write((subject, index) => callInTransaction(call, subject, index)),
    (error) => error instanceof Begun,
    (begun) => Effect.succeed(new AfterCommit(writeOnce(call, passed, begun), true))
  )
}

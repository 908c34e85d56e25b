import * as Effect from "effect/Effect"
import { ApprovalRequired } from "../../Errors.ts"
import type { Subject } from "../declaration/draft.ts"
import { tellCreated } from "./auditSubjects.ts"
import type { KeptChange } from "./changes.ts"
import { admitItem, atItem, found } from "./checks.ts"
import type { Dispatch } from "./dispatch.ts"
import type { Failure } from "./failures.ts"
import { approverNeeded, type Passed } from "./gate.ts"
import { storedIntent } from "./outside.ts"
import type { Rows } from "./present.ts"
import { watched } from "./previews.ts"
import { querying } from "./transaction.ts"

/** Checks an item afresh, since an earlier item or someone else may have changed its row. */
export const readmit: (call: Dispatch, passed: Passed, index: number) => Effect.Effect<Subject, Failure> =
  Effect.fnUntraced(
    function* (call: Dispatch, { admitted, isApproved }: Passed, index: number) {
      const subject = yield* admitItem(call, admitted.items[index]!)
      return !isApproved && (yield* approverNeeded(call, [subject])) ? yield* new ApprovalRequired() : subject
    },
    (checked, { draft }, _, index) => atItem(draft, index, checked)
  )

/** The row to present, from what the service gave. */
const refetch = (call: Dispatch, subject: Subject, result: unknown): Effect.Effect<unknown, Failure> => {
  const { outside, refetch } = call.draft
  if (outside) return storedIntent(call)
  const fetched = refetch && found(() => refetch(result, subject))
  return fetched ? querying(call, fetched) : Effect.succeed(result)
}

/** Has `service` write each item in turn, and tells the host what that changed if it asks. */
export const writeItems: <E>(
  call: Dispatch,
  passed: Passed,
  first: Subject,
  service: (subject: Subject, index: number) => Effect.Effect<unknown, E>
) => Effect.Effect<Rows, Failure | E> = Effect.fnUntraced(function* (call, passed, first, service) {
  const { draft, hooks } = call
  const { decoded, items } = passed.admitted
  const [rows, changes]: [Array<unknown>, Array<KeptChange>] = [[], []]
  for (const index of items.keys()) {
    const subject = index === 0 ? first : yield* readmit(call, passed, index)
    const write = Effect.flatMap(service(subject, index), (result) => refetch(call, subject, result))
    if (hooks.onChanges && draft.preview) {
      const { row, change } = yield* atItem(draft, index, watched(call, decoded, subject, write))
      rows.push(row)
      changes.push(change)
    } else rows.push(yield* atItem(draft, index, write))
    tellCreated(call, rows.at(-1))
  }
  if (hooks.onChanges) yield* hooks.onChanges(changes)
  return { items: rows }
})

/** Tells the host once the last item's service has finished, where no rollback undoes that. */
export const afterItem = ({ hooks, draft }: Dispatch, { admitted }: Passed, index: number): Effect.Effect<void> =>
  (!draft.outside && index === admitted.items.length - 1 && hooks.onServed) || Effect.void

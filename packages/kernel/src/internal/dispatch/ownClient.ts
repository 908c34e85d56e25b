import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import type * as Schema from "effect/Schema"
import { DeclarationError } from "../../Errors.ts"
import { type Draft, isAsync, type Subject } from "../declaration/draft.ts"
import { isExpected } from "../expected.ts"
import { maybe } from "./checks.ts"
import type { Dispatch } from "./dispatch.ts"
import { type AppFailure, type Failure, inDoubt } from "./failures.ts"
import type { Passed } from "./gate.ts"
import { afterItem, readmit, writeItems } from "./items.ts"
import { attempt, settle, type Work } from "./outcome.ts"
import { callOutside } from "./outside.ts"
import { present } from "./present.ts"
import { AfterCommit, finished, recordStart, transact, untilBegun } from "./transaction.ts"

// A service that gives a Promise cannot reach the call's transaction. It writes through a client of its own, so it is
// never run again, rehearsed, or said to have changed nothing.

/**
 * A function that is not `async` shows only by its result that it gives Promises. A call that finds this out lets go of
 * its row to commit its start, while its work goes on. So the spec's other calls wait until it has the row again.
 */
const seenToGivePromises = new WeakMap<Draft, Map<Dispatch, Latch.Latch>>()

const goFirst = (call: Dispatch) => {
  const ahead = seenToGivePromises.get(call.draft) ?? new Map<Dispatch, Latch.Latch>()
  seenToGivePromises.set(call.draft, ahead.set(call, Latch.makeUnsafe()))
}

/** Ends the wait for this call, if others are waiting. */
export const letOthersGo = (call: Dispatch): Effect.Effect<void> =>
  Effect.sync(() => {
    const ahead = seenToGivePromises.get(call.draft)
    ahead?.get(call)?.openUnsafe()
    ahead?.delete(call)
  })

const waitForThoseAhead = ({ draft }: Dispatch) =>
  Effect.suspend(() =>
    Effect.forEach([...(seenToGivePromises.get(draft)?.values() ?? [])], (latch) => latch.await, { discard: true })
  )

export const hasOwnClient = (draft: Draft): boolean =>
  !draft.inTransaction && (isAsync(draft.service) || seenToGivePromises.has(draft))

/** A service has just shown that it has a client of its own. Its work may be under way. */
export class Begun {
  readonly work: Work<unknown, AppFailure>

  constructor(work: Work<unknown, AppFailure>) {
    this.work = work
  }
}

const refusal = ({ draft, enclosure }: Dispatch) => {
  const place = enclosure?.isRehearsal ? "a rehearsal" : enclosure ? "a plan or another spec" : "this bulk call"
  const problem = `its service gives a Promise, which the transaction of ${place} could not roll back; write through Async.use or an ORM's adapter, or say inTransaction: true if it does write there.`
  return Cause.die(new DeclarationError(draft.name, problem))
}

/**
 * Calls a service that is taken to write in the transaction. If it turns out not to, this stores that the call has
 * started, which nothing interrupts, and fails with its work.
 */
export const callInTransaction = (
  call: Dispatch,
  subject: Subject,
  index: number
): Effect.Effect<unknown, Failure | Begun> =>
  Effect.uninterruptibleMask((restore) =>
    attempt<unknown, Failure | Begun>(() => {
      const { draft, enclosure } = call
      const work = draft.service!(subject)
      if (draft.inTransaction || Effect.isEffect(work)) return restore(settle(work))
      goFirst(call)
      // Nobody may ever wait for it. Any other thenable is left alone, since an ORM's query starts when it is awaited.
      if (work instanceof Promise) work.catch(() => {})
      return enclosure || index > 0
        ? inDoubt("The call's service began where it must not.", refusal(call))
        : Effect.andThen(recordStart(call), Effect.fail(new Begun(work)))
    })
  )

/**
 * Runs a service that no rollback undoes, at most once. Any failure but its own refusal leaves the outcome unknown.
 * Where the call has transactions this takes a second one, which locks the row again.
 */
export const writeOnce = (call: Dispatch, passed: Passed, begun?: Begun): Effect.Effect<Schema.JsonObject, Failure> =>
  Effect.suspend(() => {
    const [{ draft, caller, isAtomic }, { decoded, subjects }] = [call, passed.admitted]
    let progress: "none" | "begun" | "written" = begun ? "begun" : "none"

    const service = Effect.fnUntraced(function* (subject: Subject, index: number) {
      if (progress === "none") progress = "begun"
      const result = yield* attempt(() => (begun && index === 0 ? begun.work : draft.service!(subject)))
      progress = "written"
      return yield* Effect.as(afterItem(call, passed, index), result)
    })
    const body = Effect.gen(function* () {
      // The checks would now see the service's own work, so only the lock is taken.
      if (begun && draft.lookup) yield* maybe(() => draft.lookup!(subjects[0]!.args, caller))
      yield* letOthersGo(call)
      const first = begun || !isAtomic ? subjects[0]! : yield* readmit(call, passed, 0)
      const rows = yield* writeItems(call, passed, first, service)
      return draft.outside ? callOutside(call, decoded, rows.items[0]) : yield* present(call, decoded, rows)
    })
    const isRefusal = (cause?: Cause.Cause<Failure>) =>
      cause?.reasons.every((it) => Cause.isFailReason(it) && isExpected(it.error, draft.errors ?? []))
    const isInDoubt = (cause?: Cause.Cause<Failure>) =>
      progress === "written" || (progress === "begun" && !isRefusal(cause))
    return Effect.flatMap(
      untilBegun((body) => (isAtomic ? transact(call, body) : body), body, isInDoubt),
      finished
    )
  })

/** Stores that the call has started, and leaves its service until that has committed. */
export const startOwnClient = (call: Dispatch, passed: Passed): Effect.Effect<AfterCommit> =>
  call.enclosure
    ? Effect.failCause(refusal(call))
    : Effect.as(recordStart(call), new AfterCommit(Effect.andThen(waitForThoseAhead(call), writeOnce(call, passed))))

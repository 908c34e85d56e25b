import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { isSqlError, type SqlError } from "effect/sql/SqlError"
import { type KernelError, PreconditionFailed } from "../../Errors.ts"

/** One of a spec's own `errors`. The builder has checked their types. */
interface DeclaredError {
  readonly _tag: "~Declared"
}

/** What the app's own functions fail with, beside the kernel's errors. An `SqlError` leaves dispatch as a defect. */
export type AppFailure = DeclaredError | SqlError

/** How a dispatch fails. */
export type Failure = KernelError | AppFailure

/** The refusal of a call that may have written. `why` and `advice` are sentences. */
export const outcomeUnknown = (why: string, advice: string = "Check before you repeat it."): PreconditionFailed =>
  new PreconditionFailed({
    status: 409,
    code: "outcome_unknown",
    message: `${why} It may or may not have taken effect. ${advice}`
  })

export const isOutcomeUnknown = (error: unknown): error is PreconditionFailed =>
  error instanceof PreconditionFailed && error.code === "outcome_unknown"

/** Fails as `outcome_unknown`. What went wrong becomes that error's `cause`, for the log. */
export const inDoubt = (why: string, cause: Cause.Cause<unknown>): Effect.Effect<never, PreconditionFailed> =>
  Effect.fail(Object.defineProperty(outcomeUnknown(why), "cause", { value: Cause.squash(cause) }))

/** The error that a caller may be told of. A defect hides any. */
export const errorOf = (cause: Cause.Cause<unknown>): unknown =>
  Cause.hasDies(cause) ? undefined : Cause.squash(cause)

/** The same cause, in which any error that is not declared has become a defect. */
export const undeclaredAsDefects = <E>(
  { reasons }: Cause.Cause<E>,
  isDeclared: (error: E) => boolean
): Cause.Cause<E> =>
  Cause.fromReasons(
    reasons.map((it) => (Cause.isFailReason(it) && !isDeclared(it.error) ? Cause.makeDieReason(it.error) : it))
  )

// PostgreSQL's codes for a session that the server has ended.
const endedByServer = ["57P01", "57P02", "57P05", "25P03"]

const isLoss = (error: unknown, depth: number): boolean => {
  if (isSqlError(error)) {
    const { _tag, cause } = error.reason
    return (
      _tag === "ConnectionError" || (Predicate.hasProperty(cause, "code") && endedByServer.includes(`${cause.code}`))
    )
  }
  return depth < 8 && Predicate.hasProperty(error, "cause") && isLoss(error.cause, depth + 1)
}

/** Whether a call died of a broken connection to its database. */
export const lostConnection = (cause: Cause.Cause<unknown>): boolean =>
  !Cause.hasInterrupts(cause) && cause.reasons.some((reason) => Cause.isDieReason(reason) && isLoss(reason.defect, 0))

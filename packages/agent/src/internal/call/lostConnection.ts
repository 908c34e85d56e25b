import * as Cause from "effect/Cause"
import * as Predicate from "effect/Predicate"
import { isSqlError } from "effect/sql/SqlError"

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

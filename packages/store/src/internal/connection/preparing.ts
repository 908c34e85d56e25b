import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { SerializationError, SqlError } from "effect/sql/SqlError"
import { IsFrequent } from "../query/prepared.ts"
import type { Choosing } from "./checkout.ts"

/**
 * PostgreSQL keeps a plan until the next `analyze`, and one made for a table of a few rows scans it whole, however it
 * grows. So after this many frequent statements, the connection that sends the next one plans afresh.
 */
export const replanAfter = 500

const isForgotten = ({ reason: { cause } }: SqlError) => Predicate.hasProperty(cause, "code") && cause.code === "26000"

/** Prepares all statements or none, as `prepare` says. Without it, the frequent ones, unless a pooler is in the way. */
export const makeChoosing = (prepare: boolean | undefined, isPooled: boolean): Choosing => {
  let preparesFrequent = prepare ?? !isPooled
  let sent = 0

  // As when the address has come to lead to a pooler. That aborts a transaction, which can start afresh as it does
  // after a collision.
  const giveUp = ({ reason: { cause, message } }: SqlError) => {
    preparesFrequent = false
    return Effect.andThen(
      Effect.logWarning("PostgreSQL has forgotten a prepared statement, so the store prepares no more."),
      Effect.fail(new SqlError({ reason: new SerializationError({ cause, message }) }))
    )
  }

  return (wire, send) =>
    IsFrequent.use((isFrequent) => {
      if (!isFrequent || !preparesFrequent) return send(prepare ?? false)
      const sending = prepare ? send(true) : Effect.catchIf(send(true), isForgotten, giveUp)
      return ++sent % replanAfter === 0 ? Effect.andThen(wire.query("DISCARD PLANS", [], false), sending) : sending
    })
}

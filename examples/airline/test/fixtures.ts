import { DateTime, Effect, Layer, References } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { type AnySpec, dispatch, Refusal } from "effect-spec-agents"
import { layerPrincipal } from "effect-spec-agents/testing"
import type { Database } from "../../../packages/store/test/databases.ts"
import * as Airline from "../src/Airline.ts"
import * as DataSet from "../src/DataSet.ts"
import * as Sample from "../src/Sample.ts"

export const quiet = Layer.succeed(References.MinimumLogLevel, "Error")

export const airlineOn = (database: Database) =>
  Airline.layer().pipe(Layer.provideMerge(database.layer), Layer.provide(quiet))

const today = DateTime.nowUnsafe()
export const day = (days: number) => Sample.daysAfter(today, days)

export const customer = (id: string) => Effect.provide(layerPrincipal({ id, role: "customer" }))
export const staff = Effect.provide(layerPrincipal({ id: Sample.staffId, role: "staff" }))

let count = 0

/**
 * A test's own copy of the first sample customer: a Visa, a $100 gift card, a $250 certificate, and an economy seat on
 * EA100 that cost $140.
 */
export const newCustomer = Effect.gen(function* () {
  const sample = Sample.dataSet(today)
  const [user_id, reservation_id] = [`user_${++count}`, `TRIP${count}`]
  yield* DataSet.insert({
    airports: {},
    flights: {},
    users: { [user_id]: sample.users[Sample.customerId]! },
    reservations: { [reservation_id]: { ...sample.reservations.NQ4821!, user_id, reservation_id } }
  })
  return { user_id, reservation_id, asOwner: customer(user_id) }
})

export const passenger = { first_name: "Nora", last_name: "Quinn", dob: "1988-03-14" }
export const leg = (flight_number: string, days = 10) => ({ flight_number, date: day(days) })
export const pay = (payment_id: string, amount: number) => ({ payment_id, amount })

/** A good booking of one $140 seat. */
export const booking = (user_id: string) => ({
  user_id,
  origin: "BOS",
  destination: "ORD",
  flight_type: "one_way" as const,
  cabin: "economy" as const,
  flights: [leg("EA100")],
  passengers: [passenger],
  payment_methods: [pay("credit_card_1", 140)],
  total_baggages: 0,
  nonfree_baggages: 0,
  insurance: "no" as const
})

/** The code that a call is refused with, or `"ok"`. */
export const outcome = <S extends AnySpec>(spec: S, args: object) =>
  Effect.match(dispatch(spec, args), {
    onSuccess: () => "ok",
    onFailure: (error) => Refusal.fromError(error, spec.definition.errors).error.code
  })

/** What is left on each of a user's gift cards and certificates. */
export const balances = (userId: string) =>
  SqlClient.use(
    (sql) => sql<{ id: string; amount: number }>`
      select id, amount from payment_methods where user_id = ${userId} and amount is not null`
  ).pipe(Effect.map((rows) => Object.fromEntries(rows.map(({ id, amount }) => [id, amount]))))

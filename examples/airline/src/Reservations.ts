import { randomInt } from "node:crypto"
import { DateTime, Effect, Struct } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import type { Leg, Passenger, Payment, Reservation } from "./Records.ts"
import { insertRows } from "./Rows.ts"
import * as Users from "./Users.ts"

// One statement reads a reservation with its lists, so they always agree. The presenter drops the extra columns.
export const find = Effect.fnUntraced(function* (id: string) {
  const sql = yield* SqlClient
  const listed = (table: string) =>
    sql`array(select item from ${sql(table)} item where reservation_id = r.reservation_id order by position)`
  const [row] = yield* sql<{ record: Reservation }>`
    select json_strip_nulls(to_json(found)) as record from (
      select *, ${listed("legs")} as flights, ${listed("passengers")} as passengers, ${listed("payments")} as payment_history
      from reservations r where reservation_id = ${id}
    ) found`
  return row?.record
})

/** Locks a reservation until the transaction ends. It is read afterwards, to see what the last holder wrote. */
export const lock = Effect.fnUntraced(function* (id: string) {
  const sql = yield* SqlClient
  yield* sql`select 1 from reservations where reservation_id = ${id} for update`
  return yield* find(id)
})

/** Locks a reservation and then its owner's balances. Every write takes them in this order. */
export const lockWithWallet = Effect.fnUntraced(function* (id: string) {
  const reservation = yield* lock(id)
  const wallet = reservation && (yield* Users.lockWallet(reservation.user_id))
  return reservation && wallet && { ...reservation, wallet }
})

export const insert = Effect.fnUntraced(function* (reservations: ReadonlyArray<Reservation>) {
  const itemsOf = (list: "flights" | "passengers" | "payment_history") =>
    reservations.flatMap(({ reservation_id, [list]: items }) => items.map((item) => ({ reservation_id, ...item })))
  yield* insertRows(
    "reservations",
    reservations.map((row) => ({ status: null, ...Struct.omit(row, ["flights", "passengers", "payment_history"]) }))
  )
  yield* insertRows("legs", itemsOf("flights"))
  yield* insertRows("passengers", itemsOf("passengers"))
  yield* insertRows("payments", itemsOf("payment_history"))
})

/** Without the characters that are mistaken for one another over the phone. */
const alphabet = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"

/** Stores a new reservation, charges its payments and gives its id. */
export const create = Effect.fnUntraced(function* (booking: Omit<Reservation, "reservation_id" | "created_at">) {
  const reservation_id = Array.from({ length: 10 }, () => alphabet[randomInt(alphabet.length)]).join("")
  const created_at = DateTime.formatIso(yield* DateTime.now).slice(0, 19)
  yield* insert([{ ...booking, reservation_id, created_at }])
  for (const payment of booking.payment_history) yield* Users.charge(booking.user_id, payment)
  return reservation_id
})

export const update = Effect.fnUntraced(function* (
  id: string,
  columns: Partial<Pick<Reservation, "cabin" | "total_baggages" | "nonfree_baggages" | "status">>
) {
  const sql = yield* SqlClient
  yield* sql`update reservations set ${sql.update(columns)} where reservation_id = ${id}`
})

const append = (table: string, reservation_id: string, items: ReadonlyArray<object>) =>
  insertRows(
    table,
    items.map((item) => ({ reservation_id, ...item }))
  )

const replace = Effect.fnUntraced(function* (table: string, id: string, items: ReadonlyArray<object>) {
  const sql = yield* SqlClient
  yield* sql`delete from ${sql(table)} where reservation_id = ${id}`
  yield* append(table, id, items)
})

export const setLegs = (id: string, legs: ReadonlyArray<Leg>) => replace("legs", id, legs)

export const setPassengers = (id: string, passengers: ReadonlyArray<Passenger>) => replace("passengers", id, passengers)

/** Charges or refunds the cost of a change. A change that costs nothing leaves no trace. */
export const settle = Effect.fnUntraced(function* ({ reservation_id, user_id }: Reservation, payment: Payment) {
  if (payment.amount === 0) return
  yield* append("payments", reservation_id, [payment])
  yield* Users.charge(user_id, payment)
})

export const cancel = Effect.fnUntraced(function* ({ reservation_id, payment_history }: Reservation) {
  const refunds = payment_history.map(({ payment_id, amount }) => ({ payment_id, amount: 0 - amount }))
  yield* append("payments", reservation_id, refunds)
  yield* update(reservation_id, { status: "cancelled" })
})

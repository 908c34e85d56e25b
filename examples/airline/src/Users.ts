import { randomUUID } from "node:crypto"
import { Effect } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import type { Payment, PaymentMethod, User } from "./Records.ts"
import { insertRows } from "./Rows.ts"

/** A user's payment methods, by id. */
export type Wallet = ReadonlyMap<string, PaymentMethod>

export const find = Effect.fnUntraced(function* (userId: string) {
  const sql = yield* SqlClient
  const [row] = yield* sql<{ record: User }>`
    select json_strip_nulls(to_json(found)) as record from (
      select email, dob, membership,
        json_build_object('first_name', first_name, 'last_name', last_name) as name,
        (select a from (select address1, address2, city, state, zip, country) a) as address,
        (select coalesce(json_object_agg(id, m order by position), '{}') from payment_methods m where user_id = u.user_id)
          as payment_methods,
        array(select p from saved_passengers p where user_id = u.user_id order by position) as saved_passengers,
        array(select reservation_id from reservations where user_id = u.user_id order by position) as reservations
      from users u where user_id = ${userId}
    ) found`
  return row?.record
})

/** Locks a user and their balances until the transaction ends, so that no two calls spend the same dollar. */
export const lockWallet = Effect.fnUntraced(function* (userId: string) {
  const sql = yield* SqlClient
  const [user] = yield* sql`select 1 from users where user_id = ${userId} for no key update`
  if (!user) return undefined
  const methods = yield* sql<PaymentMethod>`select * from payment_methods where user_id = ${userId} for update`
  const wallet: Wallet = new Map(methods.map((method) => [method.id, method]))
  return wallet
})

/** Moves a gift card's balance, or uses up a certificate whole. A credit card has no balance here. */
export const charge = Effect.fnUntraced(function* (userId: string, { payment_id, amount }: Payment) {
  const sql = yield* SqlClient
  const method = sql`user_id = ${userId} and id = ${payment_id}`
  yield* sql`update payment_methods set amount = amount - ${amount} where ${method} and source = 'gift_card'`
  yield* sql`delete from payment_methods where ${method} and source = 'certificate'`
})

export const addCertificate = Effect.fnUntraced(function* (userId: string, amount: number) {
  const certificate = { source: "certificate" as const, amount, id: `certificate_${randomUUID().slice(-12)}` }
  yield* insertRows("payment_methods", [{ user_id: userId, ...certificate }])
  return certificate
})

export const insert = Effect.fnUntraced(function* (users: Readonly<Record<string, User>>) {
  const rowsOf = (rows: (user: User) => ReadonlyArray<object>) =>
    Object.entries(users).flatMap(([user_id, user]) => rows(user).map((row) => ({ user_id, ...row })))
  yield* insertRows(
    "users",
    rowsOf(({ name, address, email, dob, membership }) => [
      { ...name, address2: null, ...address, email, dob, membership }
    ])
  )
  yield* insertRows(
    "saved_passengers",
    rowsOf((user) => user.saved_passengers)
  )
  yield* insertRows(
    "payment_methods",
    rowsOf((user) =>
      Object.values(user.payment_methods).map((method) => ({ brand: null, last_four: null, amount: null, ...method }))
    )
  )
})

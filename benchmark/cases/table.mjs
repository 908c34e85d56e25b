import assert from "node:assert/strict"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { SqlClient } from "effect/sql/SqlClient"
import { dispatch, Paging, SelectorSpec } from "effect-spec-agents"
import { Store } from "effect-spec-agents/store"
import { IsOwner, presenter, runnerOf } from "../contenders/oursApp.mjs"
import { execute } from "../harness/postgres.mjs"
import { owner } from "../work/orders.mjs"
import { createOrders, ownerOfRow } from "../work/ordersTable.mjs"
import { repeat } from "../work/repeat.mjs"

const ListOrders = SelectorSpec()("list_orders", { kind: "list", description: "The caller's orders.", presenter })
  .selector((_, { principal }) =>
    Effect.map(SqlClient, (sql) =>
      Paging.fromSql(sql`select * from orders where "ownerId" = ${principal.id}`, { key: "id" })
    )
  )
  .permissions(IsOwner)

export const start = async ({ url, rows, own }) => {
  await execute(
    url,
    createOrders,
    `insert into orders
     select n, ${ownerOfRow(owner, { rows, own })}, 'Order ' || n, 'open', 1250, 'EUR', 1, false, 700, 'Internal'
     from generate_series(1, ${rows}) as n`,
    `create index on orders ("ownerId", id)`,
    "vacuum analyze orders"
  )
  const as = await runnerOf(Layer.provideMerge(ListOrders.layer, Store.layerPostgres({ url })))
  const list = (user) => as(user)(dispatch(ListOrders, {}))

  const { items, hasNext } = await list(owner)
  const first = Array.from({ length: 50 }, (_, index) => ((index + 1) * rows) / own)
  assert.deepEqual({ ids: items.map(({ id }) => id), hasNext }, { ids: first, hasNext: true })
  assert.deepEqual(Object.keys(items[0]), Object.keys(presenter.fields))
  assert.deepEqual((await list({ id: "bob" })).items, [])
  await assert.rejects(list(undefined), { _tag: "NotPermitted" })
  return { run: repeat(() => list(owner)) }
}

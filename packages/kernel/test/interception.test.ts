import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import * as SqlClient from "effect/sql/SqlClient"
import type { Connection } from "effect/sql/SqlConnection"
import { databases } from "../../store/test/databases.ts"
import { batchOn, checkInterception, intercepted } from "../src/internal/sql/interception.ts"
import { defectOf } from "./fixtures.ts"

it.effect("Effect sends every kind of statement to the methods that its transaction's connection has now", () =>
  checkInterception()
)

it.effect("row security does not start on an Effect whose statements go round that connection", () =>
  Effect.gen(function* () {
    const roundabout = (options: SqlClient.SqlClient.MakeOptions) =>
      Effect.zipWith(SqlClient.make(options), Effect.scoped(Effect.orDie(options.acquirer)), (sql, connection) => {
        const { executeBatch } = connection
        return Object.assign(sql, { batch: () => executeBatch!([["probe", []]]) })
      })
    expect(String(yield* defectOf(checkInterception(roundabout)))).toContain("cannot follow the queries")
  })
)

for (const { name, client } of databases) {
  it.live(`a ${name} connection has no other way to query, and lets nothing come between a batch's statements`, () =>
    Effect.gen(function* () {
      const connection: Connection = yield* (yield* SqlClient.SqlClient).reserve
      // Effect's statements never call `executeWithoutTransform`, which is no part of `Connection`.
      const known = [...Object.keys(intercepted(connection, (_, query) => query)), "executeWithoutTransform"]
      const methods = Object.getOwnPropertyNames(Object.getPrototypeOf(connection))
      expect(methods.filter((method) => method.startsWith("execute") && !known.includes(method))).toEqual([])

      const batch = batchOn(connection)(["in", "in", ""].map((to) => [`select set_config('a.b', '${to}', false)`, []]))
      const look = connection.executeValues("select coalesce(current_setting('a.b', true), '')", [])
      const [, seen] = yield* Effect.all([Effect.replicateEffect(batch, 20), Effect.replicateEffect(look, 60)], {
        concurrency: 2
      })
      expect(new Set(seen.flat(2))).toEqual(new Set([""]))
    }).pipe(Effect.scoped, Effect.provide(client))
  )
}

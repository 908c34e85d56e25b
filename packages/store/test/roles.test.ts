import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Permission, Principal, RowSecurity, ServiceSpec } from "effect-spec-agents"
import { AgentStore } from "effect-spec-agents/agent"
import { databases } from "./databases.ts"

class Open extends ServiceSpec<Open>()("open", {
  description: "Open three conversations at once.",
  presenter: Schema.Struct({ role: Schema.String, opened: Schema.Int })
})
  .permissions(Permission.SignedIn)
  .service(() =>
    Effect.gen(function* () {
      const [sql, { conversations }] = [yield* SqlClient, yield* AgentStore]
      const open = (id: string) => conversations.create({ id, agent: "a", metadata: {} })
      yield* Effect.all([open("a"), Effect.andThen(open("b"), open("c"))], { concurrency: "unbounded" })
      const opened = yield* (yield* conversations.list).count
      const [row] = yield* sql<{ role: string }>`select current_user::text as role`
      return { role: row!.role, opened }
    }).pipe(Effect.orDie)
  ) {}

// Every server has this role, and it has no rights on the store's tables.
const Tenancy = RowSecurity.layer(() => SqlClient.use((sql) => sql`set local role pg_monitor`))

for (const { name, layer } of databases) {
  it.live(`on ${name}, a spec uses the store whatever role row security has set, and keeps that role`, () =>
    Open.dispatch().pipe(
      Effect.map((output) => expect(output).toEqual({ role: "pg_monitor", opened: 3 })),
      Effect.provide([Open.layer.pipe(Layer.provide(Tenancy), Layer.provide(layer)), Principal.layer({ id: "ada" })])
    )
  )
}

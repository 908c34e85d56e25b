import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { FetchHttpClient } from "effect/http"
import { SqlClient } from "effect/sql/SqlClient"
import { Permission, ServiceSpec, SpecRegistry } from "effect-spec-agents"
import { RunsApi, SpecsApi, SpecsClient } from "effect-spec-agents/http"
import { databases } from "../../store/test/databases.ts"
import { bearer, serve, tokenOf, using } from "./app.ts"

const declaration = {
  description: "Moves money.",
  reads: { amount: Schema.Int },
  presenter: Schema.Struct({ id: Schema.Int })
}
const insert = ({ args }) =>
  SqlClient.use((sql) =>
    Effect.map(sql`insert into moves (amount) values (${args.amount}) returning id`, ([row]) => row)
  )
const Pay = ServiceSpec()("pay", { ...declaration, route: { method: "POST", path: "/payments" } })
  .permissions(Permission.SignedIn)
  .service(insert)
const Refund = ServiceSpec()("refund", declaration)
  .permissions(Permission.SignedIn)
  .approval({ by: Permission.make(({ principal }) => principal.role === "staff") })
  .service(insert)
const specs = SpecRegistry.make(Pay, Refund)
const table = Layer.effectDiscard(SqlClient.use((sql) => sql`create table moves (id serial, amount int)`))

describe.each(databases)("on $name", ({ layer }) => {
  const routes = Layer.merge(SpecsApi.layer(specs), RunsApi.layer([])).pipe(
    Layer.provide([specs.layer, bearer, table]),
    Layer.provide(layer)
  )

  it(
    "a key writes once per principal, and an approval lets its call pass once",
    using(
      () => serve(routes),
      async ({ as, url }) => {
        const pay = (sub, amount) =>
          as(sub).call("POST", "/payments", { amount }, { headers: { "idempotency-key": "k" } })
        const first = { status: 200, body: { id: 1 } }
        expect(await Promise.all([pay("ann", 5), pay("ann", 5), pay("ann", 5)])).toEqual([first, first, first])
        expect((await pay("ann", 6)).status).toBe(409)
        const bobs = (await pay("bob", 5)).body.id
        expect(bobs).toBeGreaterThan(1)

        const client = await Effect.runPromise(
          Effect.provide(SpecsClient.make(specs, { baseUrl: url, token: await tokenOf("ann") }), FetchHttpClient.layer)
        )
        expect(await Effect.runPromise(client.pay({ amount: 5 }, { idempotencyKey: "k" }))).toEqual({ id: 1 })

        const refusal = (amount) => Effect.runPromise(Effect.flip(client.refund({ amount })))
        const { _tag, approvalId } = await refusal(9)
        expect(_tag).toBe("ApprovalRequired")
        const decide = async (who) => (await who.post(`/approvals/${approvalId}`, { approve: true })).status
        expect([await decide(as("ann")), await decide(as("bob")), await decide(as("sam", { role: "staff" }))]).toEqual([
          403, 404, 200
        ])
        expect((await refusal(10))._tag).toBe("ApprovalRequired")
        expect((await as("bob").post("/specs/refund", { amount: 9 })).status).toBe(403)
        expect(await Effect.runPromise(client.refund({ amount: 9 }))).toEqual({ id: bobs + 1 })
        expect((await refusal(9))._tag).toBe("ApprovalRequired")
      }
    )
  )
})

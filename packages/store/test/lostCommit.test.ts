import { once } from "node:events"
import * as Net from "node:net"
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Logger, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Mount, Permission, ServiceSpec, SpecRegistry } from "effect-spec-agents"
import { Agent } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
import { SpecToolset } from "effect-spec-agents/tools"
import { allResults } from "../../agent/test/shop.ts"
import { serverUrl, throwawayUrl } from "./databases.ts"

/** Whether the next commit's answer is lost on its way back, or the commit on its way there. */
let loses: "answer" | "commit" | undefined

const throughProxy = Effect.fnUntraced(function* (url: string) {
  const { hostname, port } = new URL(url)
  const server = Net.createServer((client) => {
    const database = Net.connect(Number(port), hostname)
    let isDeaf = false
    client.on("data", (data) => {
      const lost = /\bcommit\b/i.test(data.toString()) ? loses : undefined
      if (lost) [loses, isDeaf] = [undefined, true]
      if (lost === "commit") client.destroy()
      else database.write(data)
    })
    database.on("data", (data) => (isDeaf ? client.destroy() : client.write(data)))
    for (const socket of [client, database])
      socket.on("error", () => {}).on("close", () => [client, database].forEach((each) => each.destroy()))
  })
  yield* Effect.acquireRelease(
    Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening")),
    () => Effect.sync(() => server.close())
  )
  return Object.assign(new URL(url), { host: `127.0.0.1:${(server.address() as Net.AddressInfo).port}` }).href
})

let plan: Array<typeof loses> = []

class Pay extends ServiceSpec<Pay>()("pay", {
  description: "Pay.",
  reads: { to: Schema.String },
  destructive: false
})
  .permissions(Permission.SignedIn)
  .service(({ args }) =>
    SqlClient.use((sql) => Effect.map(sql`insert into ledger values (${args.to})`, () => (loses = plan.shift())))
  ) {}

it.live.skipIf(!serverUrl)("a connection that breaks at the commit is never reported as a plain failure", () =>
  Effect.gen(function* () {
    const url = yield* throughProxy(yield* throwawayUrl)
    const app = Layer.provideMerge(Pay.layer, Store.layerPostgres({ url }))
    yield* Effect.gen(function* () {
      const [sql, mount] = [yield* SqlClient, yield* Mount.make(SpecRegistry.make(Pay), "http")]
      yield* sql`create table ledger (name text)`
      const after = Effect.fnUntraced(function* (
        lost: typeof loses,
        call: (to: string) => Effect.Effect<unknown, unknown>
      ) {
        const to = crypto.randomUUID()
        plan = [lost]
        const told = yield* Effect.match(call(to), {
          onSuccess: () => "ok",
          onFailure: (it) => it.code ?? it.error.code
        })
        return [told, (yield* sql`select from ledger where name = ${to}`).length]
      })

      expect(yield* after("answer", (to) => Pay.dispatch({ to }))).toEqual(["outcome_unknown", 1])
      expect(yield* after("answer", (to) => mount.call("pay", { to }))).toEqual(["outcome_unknown", 1])
      expect(yield* after("commit", (to) => mount.call("pay", { to }))).toEqual(["outcome_unknown", 0])
      // A key and a run each leave a record that tells.
      expect(yield* after("answer", (to) => mount.call("pay", { to }, { idempotencyKey: to }))).toEqual(["ok", 1])
      for (const lost of ["answer", "commit"] as const) {
        const model = scriptedModel(({ prompt, results }) =>
          results.length > 0 ? "Done." : { calls: [{ name: "pay", arguments: { to: prompt } }] }
        )
        const agent = Agent.make("clerk", { toolsets: [SpecToolset.make({ pay: Pay })] })
        expect(yield* after(lost, (to) => Effect.provide(agent.handle(to), model.layer))).toEqual(["ok", 1])
        expect(allResults(model)).toEqual([{}])
      }
    }).pipe(Effect.scoped, Effect.provide([app, layerPrincipal("ada"), Logger.layer([])]))
  })
)

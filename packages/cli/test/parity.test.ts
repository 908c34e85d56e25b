// The same seeded calls go through every surface, and each must answer as dispatch does in process.
import { Client } from "@modelcontextprotocol/sdk/client/index.js"
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js"
import { Effect, Layer, Logger, ManagedRuntime, Random } from "effect"
import { HttpServer } from "effect/http"
import { dispatch, Principal, Refusal } from "effect-spec-agents"
import { Agent, SpecCapability } from "effect-spec-agents/agent"
import { App } from "effect-spec-agents/app"
import { Server } from "effect-spec-agents/http"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
import { expect, it, onTestFinished } from "vitest"
import { run } from "./running.ts"
import { principals, shop, specs, writes } from "./shop.ts"

const random = Effect.runSync(Random.withSeed(Random.Random, "parity"))
const chance = (probability: number) => random.nextDoubleUnsafe() < probability
const pick = <A>(items: ReadonlyArray<A>): A => items[Math.floor(random.nextDoubleUnsafe() * items.length)]!

// Values that dispatch takes, as they are or mended.
const id = [1, 2, 3, 4, 5, 6, 7, "1", " 4 "]
const fitting = {
  get_order: { id },
  cancel_order: { id },
  refund_order: { id },
  list_orders: {
    status: ["open", "SHIPPED", null],
    limit: [1, "2", 999],
    page: [1, 2, 50],
    ordering: [["-id"], '["status"]']
  },
  quote: {
    full_name: ["Zoë 😀", "", " a\r\nb ", "\u001b[2J\u009b\u202e", 42, '{"a":1}'],
    count: [-5, 0, "7", "3.0"],
    gift: [true, "false"],
    speed: ["slow", " Fast"],
    by: ["2030-01-31T09:30:00+02:00"],
    note: [null, "null"],
    tags: [[], ["a", 1], '["b"]'],
    lines: [[{ sku: "s", quantity: "2" }], ['{"sku":"t","quantity":1}']]
  }
}
const nested = (depth: number) => (depth === 0 ? 1 : [nested(depth - 1)])
const unfit = [
  null,
  "",
  "x",
  "\0",
  "\ud800",
  1.5,
  2 ** 53,
  -100,
  true,
  {},
  [{ sku: 1, extra: 1 }],
  "[",
  nested(40),
  Array(1001).fill("a")
]

const someCall = () => {
  const name = pick(Object.keys(fitting))
  const entries = Object.entries(fitting[name]).flatMap(([key, values]) =>
    chance(key === "id" ? 0.95 : 0.4) ? [[key, pick(chance(0.15) ? unfit : values)]] : []
  )
  if (chance(0.1)) entries.push([pick(["Id", "constructor", "ownerId", "é"]), pick(unfit)])
  return { name, args: Object.fromEntries(entries), who: pick(["ada", "ada", "ada", "bo", "staff", undefined]) }
}

const withoutHidden = (value: unknown) =>
  JSON.parse(JSON.stringify(value, (key, field) => (key === "email" || key === "shelf" ? undefined : field)))

it("every surface gives the payload, code and issues that dispatch gives, but for what its audience hides", async () => {
  const app = shop()
  const served = Layer.merge(Server.layer(App.routes(app), { port: 0 }), app.layer)
  const runtime = ManagedRuntime.make(Layer.provideMerge(served, Logger.layer([])))
  const url = await runtime.runPromise(HttpServer.addressFormattedWith(Effect.succeed))
  const headersOf = (who) => (who ? { authorization: `Bearer ${who}` } : {})
  const clients = {}
  for (const who of Object.keys(principals)) {
    clients[who] = new Client({ name: "parity", version: "1" })
    await clients[who].connect(
      new StreamableHTTPClientTransport(new URL("/mcp", url), { requestInit: { headers: headersOf(`mcp-${who}`) } })
    )
    // The client checks each result against the output schema that it was listed with.
    await clients[who].listTools()
  }
  onTestFinished(async () => {
    for (const client of Object.values(clients)) await client.close()
    await runtime.dispose()
  })
  const agent = Agent.make("clerk", {
    capabilities: [SpecCapability.make(specs)],
    exempt: ["cancel_order", "refund_order"]
  })

  const inProcess = ({ name, args, who }) =>
    dispatch(specs.get(name), args).pipe(
      Effect.catchCause((cause) =>
        Effect.map(Refusal.fromCause(cause, specs.get(name).definition.errors), ({ error }) => ({ error }))
      ),
      Effect.provideService(Principal, principals[who] ?? Principal.anonymous),
      runtime.runPromise
    )

  const forClients = {
    http: async ({ name, args, who }) =>
      (
        await fetch(`${url}/specs/${name}`, { method: "POST", headers: headersOf(who), body: JSON.stringify(args) })
      ).json(),
    cli: async ({ name, args, who }) => {
      const identity = who ? ["--as", JSON.stringify(principals[who])] : []
      return JSON.parse((await run(app, ["call", name, "-", "--json", ...identity], JSON.stringify(args))).out)
    }
  }
  const forModels = {
    mcp: async ({ name, args, who }) => {
      const { content, structuredContent, isError } = await clients[who].callTool({ name, arguments: args })
      const answer = JSON.parse(content[0].text)
      expect(structuredContent).toEqual(isError ? undefined : answer)
      return answer
    },
    agent: async ({ name, args, who }) => {
      const model = scriptedModel([{ calls: [{ name, arguments: args }] }, "Done."])
      const { status } = await runtime.runPromise(
        Effect.provide(agent.handle("Go."), [model.layer, layerPrincipal(principals[who])])
      )
      // Where the others refuse for want of an approval, a run waits for one.
      if (status === "awaiting_approval") return { error: { code: "approval_required" } }
      return model.requests[1].results[0].result
    }
  }

  const observe = async (surface, call) => {
    writes.length = 0
    const answer = await surface(call)
    // What it says of an approval depends on where that is kept.
    const isHeld = answer.error?.code === "approval_required"
    return { answer: isHeld ? { error: { code: "approval_required" } } : answer, writes: writes.splice(0) }
  }

  const seen = new Set<string>()
  for (const call of Array.from({ length: 200 }, someCall)) {
    const expected = await observe(inProcess, call)
    seen.add(expected.answer.error?.code ?? `${call.name} succeeds`)
    const about = JSON.stringify(call).slice(0, 300)
    for (const [name, surface] of Object.entries(forClients)) {
      expect.soft(await observe(surface, call), `${name}: ${about}`).toEqual(expected)
    }
    // A stranger gets no MCP session and no run.
    for (const [name, surface] of call.who ? Object.entries(forModels) : []) {
      // The shop has no transactions, and a run warns its model of a write that broke outside one.
      const answer =
        name === "agent" && expected.answer.error?.code === "internal"
          ? { error: { code: "outcome_unknown", message: expect.stringContaining(expected.answer.error.message) } }
          : withoutHidden(expected.answer)
      expect.soft(await observe(surface, call), `${name}: ${about}`).toEqual({ ...expected, answer })
    }
  }

  const refusals =
    "invalid_arguments unauthenticated not_permitted approval_required not_found conflict already_shipped on_hold internal"
  expect(seen).toEqual(new Set([...refusals.split(" "), ...Object.keys(fitting).map((name) => `${name} succeeds`)]))
})

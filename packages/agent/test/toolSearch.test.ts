import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { Permission, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { Agent, SpecCapability } from "effect-spec-agents/agent"
import type { ScriptedRequest } from "effect-spec-agents/testing"
import { serve } from "../../models/test/vendors.ts"
import { calling, on } from "./onVendors.ts"
import { call, calls, scenario, tool } from "./shop.ts"

const verbs = "create update archive export approve reject merge split lock renew".split(" ")
const areas = "sales supplier travel payroll freight retail rental legal energy medical".split(" ")
const things = "invoice policy contract address report account ticket schedule budget warehouse".split(" ")
const catalog = verbs.flatMap((verb) => areas.flatMap((area) => things.map((thing) => [verb, area, thing])))

const names = ({ tools }: ScriptedRequest) => tools.map(({ name }) => name)
const plain = (count: number) => catalog.slice(0, count).map((words) => tool(words.join("_"), () => Effect.void))
const search = (query: string) => call("search_tools", { query })

it.live(
  "of 1,000 specs the right one is found, approved and called, with at most 128 tools in a request",
  () =>
    Effect.gen(function* () {
      const done: Array<string> = []
      const specs = SpecRegistry.make(
        ...catalog.map(([verb, area, thing]) => {
          const name = `${verb}_${area}_${thing}`
          class One extends ServiceSpec<One>()(name, { description: `${verb} one ${thing} in ${area}.` })
            .permissions(Permission.SignedIn)
            .service(() => Effect.sync(() => void done.push(name))) {}
          return One
        })
      )
      // The script does not know the name: it calls what the search put first, and only if that was declared to it.
      const server = yield* serve("openai", ({ history, toolSchemas }, at) => {
        if (at === 0) return calling("search_tools", { query: "Renew the Freight policies" })
        const [{ name }] = JSON.parse(history.find((item) => item.type === "result")!.text).tools
        if (!toolSchemas[name]) return { status: 400 }
        return at === 1 ? calling(name) : { text: "Renewed." }
      })
      const agent = Agent.make("a", { capabilities: [SpecCapability.make(specs)] })
      const run = yield* Effect.gen(function* () {
        const { runId, approvals } = yield* agent.handle("Renew our freight policy.")
        yield* agent.decide(approvals[0]!.id, { approve: true })
        return yield* agent.resume(runId)
      }).pipe(Effect.provide(Layer.provide(specs.layer, Transactor.layerNone)), on(server))
      expect([run.text, done]).toEqual(["Renewed.", ["renew_freight_policy"]])
      expect(server.requests.map(({ body }) => body.tools.length)).toEqual([1, 9, 9])
    }),
  30_000
)

it.effect(
  "128 tools are all shown, and one more starts the search, also where that one is the answer's",
  scenario(
    () => "{}",
    function* ({ requests }) {
      yield* Agent.make("a", { tools: plain(128) }).handle("Hi.")
      yield* Agent.make("a", { tools: plain(129) }).handle("Hi.")
      yield* Agent.make("a", {
        tools: plain(128),
        outputSchema: Schema.Struct({ a: Schema.optional(Schema.Int) })
      }).handle("Hi.")
      expect(requests[0]!.tools).toHaveLength(128)
      expect(requests.slice(1).map(names)).toEqual([["search_tools"], ["search_tools", "final_answer"]])
    }
  )
)

it.effect(
  "a limit above 128 shows that many tools",
  scenario(["Hi."], function* ({ requests }) {
    yield* Agent.make("a", { tools: plain(200), toolSearch: { above: 200 } }).handle("Hi.")
    expect(requests[0]!.tools).toHaveLength(200)
  })
)

it.effect(
  "however much is found, a request holds 128 tools: those always shown, and the newest finds",
  scenario(
    [
      calls(...areas.flatMap((area) => verbs.map((verb) => search(`${verb} ${area}`))), search("lock_legal_report")),
      "Done."
    ],
    function* ({ requests }) {
      yield* Agent.make("a", { tools: plain(1000), toolSearch: { always: ["create_sales_invoice"] } }).handle("Go.")
      expect(new Set(names(requests[1]!)).size).toBe(128)
      expect(names(requests[1]!)).toEqual(
        expect.arrayContaining(["search_tools", "create_sales_invoice", "lock_legal_report"])
      )
      expect(names(requests[1]!)).not.toContain("create_sales_policy")
    }
  )
)

it.effect(
  "the search takes another name where its own is taken, and says when it finds nothing",
  scenario([calls(call("search_tools_", { query: "zebra" })), "None."], function* ({ requests }) {
    yield* Agent.make("a", { tools: [tool("search_tools", () => Effect.void)], toolSearch: { above: 0 } }).handle("Go.")
    expect(requests[1]!.results).toMatchObject([{ result: { tools: [], hint: expect.any(String) } }])
  })
)

it("settings that could not hold are refused when the agent is built", () => {
  expect(() => Agent.make("a", { toolSearch: { above: -1 } })).toThrow("at least 0")
  expect(() => Agent.make("a", { toolSearch: { always: ["nope"] } })).toThrow('"nope", which is no tool')
})

import { Context, Effect, Layer, Schema } from "effect"
import { NotPermitted, Paging, Permission, SelectorSpec, SpecRegistry } from "effect-spec-agents"
import { Agent, AgentStore, AgentTool, PrincipalResolver, SpecCapability } from "effect-spec-agents/agent"
import { App } from "effect-spec-agents/app"
import { scriptedModel } from "effect-spec-agents/testing"
import { agent, Workflow, WorkflowStore } from "effect-spec-agents/workflows"
import { describe, expect, it } from "vitest"
import { bearer, serve, using } from "../../http/test/app.ts"
import { run } from "./running.ts"

class Region extends Context.Service<Region, string>()("Region") {}
class Desk extends Context.Service<Desk, string>()("Desk") {}

const text = Schema.optionalKey(Schema.String)
const echo = (name: string, seeds = []) =>
  SelectorSpec()(name, {
    kind: "one",
    description: "Says what it was given.",
    reads: { user: text, note: text },
    presenter: Schema.Struct({ user: text, note: text, seeds: Schema.Array(Schema.String) }),
    seeds
  })
    .selector((args) => Effect.map(Effect.all(seeds), (seeds) => ({ ...args, seeds })))
    .permissions(Permission.SignedIn)

const [Profile, Payroll, Seeded, Private] = [
  echo("profile"),
  echo("payroll"),
  echo("seeded", [Region, Desk]),
  echo("own")
]
const Numbers = SelectorSpec()("numbers", {
  kind: "list",
  description: "Numbers.",
  presenter: Schema.Struct({ n: Schema.Int })
})
  .selector(() => Paging.fromArray([1, 2, 3, 4].map((n) => ({ n }))))
  .permissions(Permission.SignedIn)
const specs = SpecRegistry.make(Profile, Payroll, Seeded, Numbers)

const appOf = (served, script, options = {}) => {
  const model = scriptedModel(script)
  const app = App.make({
    specs,
    agents: [served],
    layer: Layer.mergeAll(specs.layer, Private.layer, AgentStore.layerMemory),
    model: model.layer,
    authentication: bearer,
    isListed: ({ name, principal }) => specs.get(name) && (name !== "payroll" || principal.id === "sam"),
    serverArguments: ({ id }, surface) => ({ profile: { bound: { user: `${id} on ${surface}` } } }),
    maxPageSize: 2,
    poolSeeds: Layer.succeed(Region, "north"),
    callSeeds: ({ principal, call }) => Layer.succeed(Desk, `${principal.id} by ${call.transport}`),
    ...options
  })
  const offered = (at = 0) => model.requests[at].tools.map(({ name }) => name)
  return { app, offered, results: (at = 1) => model.requests[at].results.map(({ result }) => result) }
}

const calling = (...names) => ({
  calls: names.map((name) => ({ name, arguments: name === "numbers" ? {} : { user: "bo", note: "hi" } }))
})
const clerk = (from = specs, options = {}) =>
  Agent.make("clerk", { capabilities: [SpecCapability.make(from, options)] })
const chat = async ({ app }, who = "ada") => expect((await run(app, `chat --as ${who}`, "Go.\n")).code).toBe(0)

describe("an app's mount options", () => {
  const script = [calling("profile", "seeded", "numbers", "payroll"), "Done."]
  const expectToHold = ({ offered, results }) => {
    expect(offered()).toEqual(["profile", "seeded", "numbers"])
    expect(results()).toMatchObject([
      { user: "ada on agent" },
      { seeds: ["north", "ada by agent"] },
      { items: [{ n: 1 }, { n: 2 }], hasNext: true },
      { error: { code: "unknown_tool" } }
    ])
  }

  it("hold for its agents in a chat", async () => {
    const shop = appOf(clerk(), script)
    await chat(shop)
    expectToHold(shop)
  })

  const served = appOf(clerk(), script)
  it(
    "hold for its agents over HTTP",
    using(
      () => serve(App.routes(served.app)),
      async ({ as }) => {
        expect((await as("ada").post("/agents/clerk/runs", { prompt: "Go." })).body.status).toBe("completed")
        expectToHold(served)
      }
    )
  )

  it("hold for the agents of its workflows", async () => {
    const desk = clerk()
    const Errand = Workflow.make("errand", { description: "Asks.", result: Schema.String }, () =>
      agent("Go.", { using: desk })
    )
    const resolver = PrincipalResolver.layer((principal) => Effect.succeed({ principal }))
    const stores = Layer.provideMerge(WorkflowStore.layerMemory, AgentStore.layerMemory)
    const shop = appOf(desk, script, {
      agents: [],
      workflows: [Errand],
      layer: Layer.mergeAll(specs.layer, stores, resolver)
    })
    expect((await run(shop.app, "workflow start errand {} --as ada")).code).toBe(0)
    expectToHold(shop)
  })

  it("follow a spec into a sub-agent and under another name, and leave other specs alone", async () => {
    const inner = clerk({ me: Profile, pay: Payroll, own: Private })
    const ask = { calls: [{ name: "clerk", arguments: { prompt: "Go." } }] }
    const shop = appOf(Agent.make("front", { tools: [AgentTool.make(inner, { description: "Asks." })] }), [
      ask,
      calling("me", "own"),
      "Done.",
      "Done."
    ])
    await chat(shop)
    expect([shop.offered(1), shop.results(2)]).toMatchObject([
      ["me", "own"],
      [{ user: "ada on agent" }, { user: "bo" }]
    ])
  })

  it("can be narrowed by a toolset, but not widened", async () => {
    const narrowed = clerk(specs, {
      isToolListed: ({ name }) => name !== "seeded",
      toolServerArguments: () => ({ profile: { bound: { user: "anyone" }, withheld: ["note"] } }),
      maxPageSize: 3
    })
    const shop = appOf(narrowed, [calling("profile", "numbers"), "Done."])
    await chat(shop)
    expect(shop.offered()).toEqual(["profile", "numbers"])
    expect([shop.results()[0], shop.results()[1].items.length]).toEqual([{ user: "ada on agent", seeds: [] }, 2])
  })

  it("give way to a toolset's own seeds", async () => {
    const callSeeds = () => Layer.merge(Layer.succeed(Region, "south"), Layer.succeed(Desk, "own"))
    const shop = appOf(clerk(specs, { callSeeds }), [calling("seeded"), "Done."])
    await chat(shop)
    expect(shop.results()).toMatchObject([{ seeds: ["south", "own"] }])
  })

  it("refuse an agent's call where callSeeds would refuse anyone's", async () => {
    const callSeeds = () => Layer.effect(Desk, Effect.fail(new NotPermitted()))
    const shop = appOf(clerk(), [calling("profile"), "Done."], { callSeeds })
    await chat(shop)
    expect(shop.results()).toMatchObject([{ error: { code: "not_permitted" } }])
  })
})

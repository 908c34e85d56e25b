import { Effect, Layer, Schema } from "effect"
import { HttpRouter } from "effect/http"
import { FieldMarking, Paging, Permission, SelectorSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { Agent } from "effect-spec-agents/agent"
import { App } from "effect-spec-agents/app"
import { expect, it, onTestFinished } from "vitest"
import { run } from "./running.ts"
import { shop, specs } from "./shop.ts"

const failing = (message: string) => Layer.effectDiscard(Effect.fail(new Error(message)))
const unstartable = shop({ layer: failing("The database is down.") })

it.each(["", "specs", "openapi", "--help", "call quote --help", "--version", "--completions bash"])(
  "`%s` builds no Layer",
  async (args) => {
    const { out, errors, code } = await run(unstartable, args.split(" ").filter(Boolean))
    expect({ errors, code }).toEqual({ errors: "", code: 0 })
    expect(out).toMatch(/spec-agents|get_order/)
  }
)

it.each(["call quote", "serve --port 0"])("`%s` says why the app did not start", async (args) => {
  expect(await run(unstartable, args)).toEqual({
    out: "",
    errors: "app_unavailable: The app could not start. The database is down.\n",
    code: 10
  })
})

it("only chat and serve build the model, and before the app's Layer", async () => {
  const keyless = { agents: [Agent.make("a", {})], model: failing("No key.") }
  expect((await run(shop(keyless), "call quote")).code).toBe(0)
  for (const args of ["chat --as ada", "serve --port 0"]) {
    expect((await run(shop({ ...keyless, layer: unstartable.layer }), args)).errors).toContain("No key.")
  }
})

it("a JavaScript app that forgot its specs' Layers is told so", async () => {
  expect(await run(shop({ layer: Layer.empty }), "call quote")).toMatchObject({
    code: 10,
    errors: expect.stringMatching(/get_order.*specs\.layer/)
  })
})

it("specs says who may call, and what each audience sees", async () => {
  expect((await run(unstartable, "specs refund_order")).out).toBe(`refund_order (destructive write)
  Refund an order.
  caller       anyOf(is staff, owns the order)
  approver     is staff
  arguments    { id }
  client sees  { id, status, email, margin?, lines: [{ sku, shelf }] }
  agent sees   { id, status, margin?, lines: [{ sku }] }
`)
  const [{ name, outputSchema }] = JSON.parse((await run(unstartable, "specs --json")).out)
  expect([name, "email" in outputSchema.client.properties, "email" in outputSchema.agent.properties]).toEqual([
    "get_order",
    true,
    false
  ])
  expect(await run(unstartable, "specs refund")).toMatchObject({
    code: 7,
    errors: expect.stringContaining("refund_order")
  })
})

it("specs names the fields that are marked as untrusted", async () => {
  const presenter = Schema.Struct({ id: Schema.Int, body: FieldMarking.untrusted(Schema.String) })
  const tickets = SpecRegistry.make(
    SelectorSpec()("list_tickets", { kind: "list", description: "Tickets.", presenter })
      .selector(() => Paging.fromArray([]))
      .permissions(Permission.SignedIn)
  )
  expect((await run(shop({ specs: tickets }), "specs")).out).toMatch(/\n {2}untrusted {4}body\n$/)
})

it("completions know the app's specs and their flags", async () => {
  expect((await run(unstartable, "--completions zsh")).out).toMatch(/quote[^]*--full_name/)
})

it("nothing lets people in by default", async () => {
  const open = shop({ authentication: undefined, agents: [Agent.make("a", {})] })
  for (const args of ["serve --port 0", "call quote --token ada"]) {
    expect(await run(open, args)).toMatchObject({ code: 10, errors: expect.stringContaining("`authentication`") })
  }
  expect(await run(open, "chat")).toMatchObject({ code: 4, errors: expect.stringContaining("--as") })
})

it("mount options are told their surface", async () => {
  const app = shop({ serverArguments: (_, surface) => ({ quote: { bound: { note: surface } } }) })
  expect(JSON.parse((await run(app, "call quote --note mine")).out)).toEqual({ note: "cli" })
})

it("the routes serve the document that openapi prints, also for an app without a store", async () => {
  const app = shop({ layer: Layer.provide(specs.layer, Transactor.layerNone), http: { title: "Shop" } })
  const { handler, dispose } = HttpRouter.toWebHandler(App.routes(app), { disableLogger: true })
  onTestFinished(dispose)
  const get = (path: string) => handler(new Request(`http://localhost${path}`))
  const printed = JSON.parse((await run(app, "openapi")).out)
  expect(printed.info.title).toBe("Shop")
  expect(await (await get("/openapi.json")).json()).toEqual(printed)
  expect([(await get("/health")).status, (await get("/docs")).status, (await get("/mcp")).status]).toEqual([
    200, 200, 401
  ])
})

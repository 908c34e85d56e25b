import { Effect, Layer, Schema } from "effect"
import { HttpRouter } from "effect/http"
import { FieldMarking, Permission, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { AgentStore } from "effect-spec-agents/agent"
import { ConsoleApp } from "effect-spec-agents/console"
import { Authentication, RunsApi, SpecsApi } from "effect-spec-agents/http"
import { afterAll, expect, it } from "vitest"
import { whoPasses } from "../src/internal/wording.ts"
import { differences } from "../ui/src/approvals/difference.ts"

const IsStaff = Permission.make(({ principal }) => principal.id === "sam", "is staff")
let payments = 0

class Pay extends ServiceSpec<Pay>()("pay", {
  description: "Pay.",
  reads: { cents: Schema.Int },
  presenter: Schema.Struct({
    cents: Schema.Int.pipe(FieldMarking.format((cents) => `$${cents / 100}`)),
    card: FieldMarking.hidden(Schema.String),
    risk: FieldMarking.visibleTo(IsStaff)(Schema.String)
  })
})
  .permissions(Permission.SignedIn)
  .approval({ by: IsStaff, when: ({ args }) => args.cents > 1000 })
  .service(({ args }) => Effect.sync(() => (payments++, { ...args, card: "4242", risk: "low" }))) {}

class Purge extends ServiceSpec<Purge>()("purge", { description: "Purge." })
  .permissions(IsStaff)
  .service(() => Effect.void) {}

const specs = SpecRegistry.make(Pay, Purge)
const isListed = ({ name, principal }: { name: string; principal: { id: string } }) =>
  principal.id !== "guest" && (name !== "purge" || principal.id === "sam")
const SignIn = Authentication.layer(({ headers: { user, tenant } }) =>
  user ? { id: user, tenantId: tenant, apiKey: "secret" } : undefined
)
const { handler, dispose } = HttpRouter.toWebHandler(
  Layer.mergeAll(SpecsApi.layer(specs, { isListed }), RunsApi.layer([]), ConsoleApp.layer({ specs, isListed })).pipe(
    Layer.provide([specs.layer, SignIn]),
    Layer.provide([AgentStore.layerMemory, Transactor.layerNone])
  ),
  { disableLogger: true }
)
afterAll(dispose)

const ask = async (user: string, path: string, body?: object, tenant = "acme") => {
  const init = { headers: { user, tenant }, ...(body && { method: "POST", body: JSON.stringify(body) }) }
  const response = await handler(new Request(`http://localhost${path}`, init))
  return { status: response.status, ...(await response.json()) }
}

it("tells a stranger nothing", async () => {
  for (const path of ["overview", "operations", "approvals/1/form"])
    expect((await ask("", `/console/catalog/${path}`)).status).toBe(401)
  expect((await ask("", "/console/catalog/operations/pay/agent-view", { output: {} })).status).toBe(401)
})

it("gives a principal's id and tenant, and no other attribute", async () => {
  expect((await ask("ada", "/console/catalog/overview")).user).toEqual({ id: "ada", tenantId: "acme" })
})

it("knows only the specs that the principal is served", async () => {
  expect((await ask("ada", "/console/catalog/operations")).items).toMatchObject([
    { name: "pay", approval: "Anyone who is staff." }
  ])
  expect((await ask("sam", "/console/catalog/operations")).items).toHaveLength(2)
  const features = async (who: string) => (await ask(who, "/console/catalog/overview")).features
  expect([await features("ada"), await features("guest")]).toEqual([
    ["runs", "approvals", "specs"],
    ["runs", "approvals"]
  ])
  expect((await ask("ada", "/console/catalog/operations/purge/agent-view", { output: {} })).status).toBe(404)
})

it("makes an agent's view from a client's output, with no second write", async () => {
  const { status: _, ...output } = await ask("ada", "/specs/pay", { cents: 250 })
  const view = async (who: string, output: object) => ask(who, "/console/catalog/operations/pay/agent-view", { output })
  expect(output).toEqual({ cents: 250, card: "4242" })
  expect((await view("ada", output)).output).toEqual({ cents: "$2.5" })
  expect((await view("sam", { ...output, risk: "low" })).output).toEqual({ cents: "$2.5", risk: "low" })
  expect((await view("ada", { cents: "many" })).status).toBe(400)
  expect(payments).toBe(1)
})

it("gives an approval's form to its decider alone, and hides it from all others but its owner", async () => {
  const path = `/console/catalog/approvals/${(await ask("ada", "/specs/pay", { cents: 5000 })).error.approvalId}/form`
  expect(await ask("sam", path)).toMatchObject({ mayDecide: true, inputSchema: { required: ["cents"] } })
  expect(await ask("ada", path)).toEqual({ status: 200, mayDecide: false, fixed: [] })
  const missing = await ask("sam", "/console/catalog/approvals/none/form")
  expect(missing.status).toBe(404)
  expect([await ask("eve", path), await ask("sam", path, undefined, "other")]).toEqual([missing, missing])
})

it("sets a strict policy, and serves no file from outside its folder", async () => {
  const get = (path: string) => handler(new Request(`http://localhost${path}`))
  const policy = (await get("/console")).headers.get("content-security-policy")
  expect(policy).toMatch(/^default-src 'none'; script-src 'self';.*frame-ancestors 'none'$/)
  expect(policy).not.toMatch(/unsafe|data:|\*/)
  expect((await get("/console/assets/..%2F..%2Fsrc%2Findex.js")).status).toBe(404)
})

it.each([
  ["anyone", "Anyone, even without signing in."],
  [
    "anyOf(is staff, allOf(owns it, is verified (by mail, or phone)))",
    "Anyone who is staff or (owns it and is verified (by mail, or phone))."
  ],
  [
    "allOf(is signed in, noneOf(is banned, is a guest))",
    "Anyone who is signed in and is not someone who (is banned or is a guest)."
  ]
])("puts %s into words", (description, words) => expect(whoPasses(description)).toBe(words))

it("lists only the fields that a change alters", () => {
  expect(differences({ id: 1, seats: [{ row: 3 }], note: "a" }, { id: 1, seats: [{ row: 4 }, { row: 5 }] })).toEqual([
    { field: ["Seats", "1", "Row"], before: 3, after: 4 },
    { field: ["Seats", "2"], before: undefined, after: { row: 5 } },
    { field: ["Note"], before: "a", after: undefined }
  ])
})

import { expect, it } from "@effect/vitest"
import { Effect, Layer, Redacted, Schema } from "effect"
import {
  CursorKey,
  FieldMarking,
  Mount,
  Paging,
  Permission,
  Presenter,
  Principal,
  PromiseMount,
  SelectorSpec,
  ServiceSpec,
  ServiceValidationError,
  SpecRegistry,
  Transactor
} from "effect-spec-agents"
import { AgentStore, Approvers, DecideApproval } from "effect-spec-agents/agent"
import { description } from "./fixtures.ts"

class TooDear extends Schema.TaggedError<TooDear>()("TooDear", {}) {}

const Priced = Presenter.make(Schema.Struct({ cents: Schema.Int }), async (row: { price: number }) => ({
  cents: row.price
}))

class Buy extends ServiceSpec<Buy>()("buy", {
  description,
  reads: { price: Schema.Int, note: Schema.optionalKey(Schema.fromJsonString(Schema.String)) },
  errors: [TooDear],
  presenter: Priced
})
  .instance(async ({ price }) => (price === 0 ? undefined : { price }))
  .permissions(Permission.make(async ({ principal }) => principal.id === "u1"))
  .validate(async ({ instance }) => {
    if (instance.price < 0) throw ServiceValidationError.at(["price"], "Must be positive.")
  })
  .service(async ({ instance }) => {
    if (instance.price === 13) throw new Error("A private detail.")
    if (instance.price > 100) throw new TooDear()
    return instance
  }) {}

const principal = { id: "u1" }
const services = Layer.merge(Transactor.layerNone, AgentStore.layerMemory)

it("async stages give values and throw refusals, through Promises", async () => {
  const app = PromiseMount.make(SpecRegistry.make(Buy), services)
  expect((await app.dispatch(Buy, { price: 5 }, { principal })).cents).toBe(5)
  const refusals = [
    [0, "not_found"],
    [-1, "invalid_arguments"],
    [101, "too_dear"],
    [13, "internal"]
  ] as const
  for (const [price, code] of refusals) {
    await expect(app.dispatch(Buy, { price }, { principal })).rejects.toMatchObject({
      name: "Refused",
      error: { code }
    })
  }
  expect((await app.respond("buy", '{"price":5}', { principal: { id: "u2" } })).status).toBe(403)
  await app.dispose()
})

it("a NUL that JSON text escapes is refused, and an escaped backslash is not", async () => {
  const app = PromiseMount.make(SpecRegistry.make(Buy), services)
  const status = async (text: string) =>
    (await app.respond("buy", { price: 5, note: JSON.stringify(text) }, { principal })).status
  expect([await status("a\0"), await status("\ud800"), await status("\\u0000")]).toEqual([400, 400, 200])
  await app.dispose()
})

it("a misspelt key of a mount's server arguments stops the call", async () => {
  const serverArguments = () => ({ buy: { bound: { price: 1 }, withhold: ["note"] } })
  const app = PromiseMount.make(SpecRegistry.make(Buy), services, { serverArguments })
  expect((await app.respond("buy", {}, { principal })).status).toBe(500)
  await app.dispose()
})

it("two specs of one name cannot be served on one store", async () => {
  const Other = ServiceSpec<unknown>()("buy", { description })
    .permissions(Permission.SignedIn)
    .service(async () => {})
  const both = (second: typeof Buy | typeof Other) =>
    Effect.andThen(Mount.make(SpecRegistry.make(Buy), "http"), Mount.make(SpecRegistry.make(second), "mcp")).pipe(
      Effect.scoped,
      Effect.provide([Layer.provideMerge(Layer.merge(Buy.layer, Other.layer), services), Principal.layer(principal)]),
      Effect.runPromise
    )
  await both(Buy)
  await expect(both(Other)).rejects.toThrow("rename one")
})

it.effect("a refusal that quotes approved arguments masks their secrets", () => {
  const SetPin = ServiceSpec<unknown>()("set_pin", { description, reads: { pin: FieldMarking.secret(Schema.String) } })
    .permissions(Permission.SignedIn)
    .approval({ by: Permission.SignedIn, distinct: true })
    .service(async () => {})
  const layers = Layer.merge(SetPin.layer, DecideApproval.layer).pipe(
    Layer.provideMerge(Approvers.layer([])),
    Layer.provideMerge(services)
  )
  return Effect.gen(function* () {
    const ask = Effect.flip((yield* Mount.make(SpecRegistry.make(SetPin), "http")).call("set_pin", { pin: "1111" }))
    const decision = { id: (yield* ask).error.approvalId!, approve: true, arguments: { pin: "4711" } }
    yield* Effect.provideService(DecideApproval.dispatch(decision), Principal, { id: "u2" })
    expect((yield* ask).error.message).toContain('{"pin":"[secret]"}')
  }).pipe(Effect.provide([layers, Principal.layer(principal)]))
})

it.effect("an array's cursor goes on after its row, even once that is gone", () =>
  Effect.gen(function* () {
    const rows = [3, 1, null, 1, 2].map((day, at) => ({ id: BigInt(at), due: day === null ? null : new Date(day) }))
    const seek = (from: typeof rows, after?: Schema.Json) =>
      Paging.cursorFromArray(from, { key: ({ id }) => id }).seek({
        after,
        limit: 3,
        ordering: [{ name: "due", descending: false }]
      })
    const [head] = yield* seek(rows)
    const rest = yield* seek(
      rows.filter((row) => row !== head!.row),
      JSON.parse(JSON.stringify(head!.position))
    )
    expect([head!, ...rest].map(({ row }) => row.id)).toEqual([1n, 3n, 4n, 0n])
  })
)

it("a list's count, slice and seek, and a mount's isListed and serverArguments, may be async", async () => {
  const rows = [{ shop: "a" }, { shop: "b" }, { shop: "b" }]
  const options = {
    kind: "list",
    description,
    reads: { shop: Schema.String },
    presenter: Schema.Struct({ shop: Schema.String })
  } as const
  const of = (shop: string) => rows.filter((row) => row.shop === shop)
  const Paged = SelectorSpec()("paged", options)
    .selector(({ shop }) => ({
      count: async () => of(shop).length,
      slice: async ({ offset, limit }) => of(shop).slice(offset, offset + limit)
    }))
    .permissions(Permission.SignedIn)
  const Sought = SelectorSpec()("sought", { ...options, paging: "cursor" })
    .selector(({ shop }) => ({ seek: async () => of(shop).map((row, position) => ({ row, position })) }))
    .permissions(Permission.SignedIn)
  const mount = PromiseMount.make(SpecRegistry.make(Paged, Sought), CursorKey.layer(Redacted.make("k".repeat(32))), {
    isListed: async ({ principal }) =>
      principal.id === "down" ? Promise.reject(new Error("Down.")) : principal.id === "ada",
    serverArguments: async () => ({ paged: { bound: { shop: "b" } } })
  })
  const ask = async (name: string, id: string) =>
    (await mount.respond(name, { shop: "a", limit: 1 }, { principal: { id } })).json()
  expect(await ask("paged", "ada")).toEqual({ items: [{ shop: "b" }], page: 1, totalPages: 2, hasNext: true })
  expect(await ask("sought", "ada")).toEqual({ items: [{ shop: "a" }], hasNext: false })
  expect([await ask("paged", "bob"), await ask("paged", "down")].map(({ error }) => error.code)).toEqual([
    "not_found",
    "internal"
  ])
  await mount.dispose()
})

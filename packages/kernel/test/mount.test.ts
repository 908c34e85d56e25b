import { describe, expect, it } from "@effect/vitest"
import { Cause, Context, Effect, Layer, Logger, Schema } from "effect"
import {
  FieldMarking,
  Mount,
  NotPermitted,
  Paging,
  Permission,
  Principal,
  SelectorSpec,
  SpecRegistry,
  type Transport,
  Unrestricted
} from "effect-spec-agents"
import { ada, bob, defectOf, description, Id, IsStaff, orders, staff } from "./fixtures.ts"

class Project extends Context.Service<Project, string>()("Project") {}

class ListOrders extends SelectorSpec<ListOrders>()("list_orders", { kind: "list", description, presenter: Id })
  .selector(() => Paging.fromArray(orders))
  .permissions(Unrestricted) {}

class Echo extends SelectorSpec<Echo>()("echo", {
  kind: "one",
  description,
  reads: { owner: Schema.optionalKey(Schema.String) },
  presenter: Schema.Struct({
    owner: Schema.optionalKey(Schema.String),
    id: Schema.String,
    transport: Schema.String.pipe(FieldMarking.hidden),
    ipAddress: Schema.optional(Schema.String)
  })
})
  .selector((args, { principal, call }) => ({ ...args, ...call, id: principal.id }))
  .permissions(Permission.SignedIn) {}

class Crash extends SelectorSpec<Crash>()("crash", { kind: "one", description, presenter: Id })
  .selector(() => Effect.die(new Error("password=hunter2")))
  .permissions(IsStaff) {}

class ShowProject extends SelectorSpec<ShowProject>()("show_project", {
  kind: "one",
  description,
  presenter: Schema.Struct({ name: Schema.String }),
  seeds: [Project]
})
  .selector(() => Project.useSync((name) => ({ name })))
  .permissions(Permission.SignedIn) {}

const registry = SpecRegistry.make(ListOrders, Echo, Crash)
const seeded = SpecRegistry.make(ShowProject)

type Options = Mount.Options<(typeof registry.specs)[number], never, never, never, never, never>

const open = (options: Options = {}, transport: Transport = "http") =>
  Effect.provide(Mount.make(registry, transport, options), registry.layer)

const as = (principal: Principal) => Effect.provideService(Principal, principal)
const names = (mount: Mount.Mount) => Effect.map(mount.list, (offers) => offers.map(({ name }) => name))
const internal = { status: 500, error: { code: "internal", message: "Something went wrong." } }
const quietly = Effect.provide(Logger.layer([]))

describe("listing", () => {
  it.effect("offers every spec in order, and listing grants nothing", () =>
    Effect.gen(function* () {
      const mount = yield* open()
      expect(yield* names(mount)).toEqual(["list_orders", "echo", "crash"])
      expect((yield* Effect.flip(mount.call("crash", {}))).error.code).toBe("not_permitted")
    }).pipe(as(ada))
  )

  it.effect("is per principal, and only true lists", () =>
    Effect.gen(function* () {
      const mount = yield* open({
        isListed: ({ name, principal }) => name === "echo" || Effect.succeed(principal.staff as boolean)
      })
      expect(yield* as(staff)(names(mount))).toHaveLength(3)
      expect(yield* as(ada)(names(mount))).toEqual(["echo"])
      expect(yield* as({ id: "eve", staff: "yes" })(names(mount))).toEqual(["echo"])
    })
  )

  it.effect.each([
    ["agent", false],
    ["mcp", false],
    ["http", true],
    ["cli", true]
  ] as const)("has one audience for the schema and the payload: %s", ([transport, sees]) =>
    Effect.gen(function* () {
      const mount = yield* open({}, transport)
      expect("transport" in ((yield* mount.list)[1]!.outputSchema.properties as object)).toBe(sees)
      expect(yield* mount.call("echo", {}, { ipAddress: "::1" })).toEqual({
        id: "ada",
        ipAddress: "::1",
        ...(sees && { transport })
      })
    }).pipe(as(ada))
  )

  it.effect("never keeps the principal that was around when it was made", () =>
    Effect.gen(function* () {
      const mount = yield* as(staff)(open())
      expect(yield* as(bob)(mount.call("echo", {}))).toMatchObject({ id: "bob" })
    })
  )
})

describe("an unknown name", () => {
  it.effect("is not found, with the nearest as a hint", () =>
    Effect.gen(function* () {
      const { status, error } = yield* Effect.flip((yield* open()).call("list_order", {}))
      expect([status, error.code]).toEqual([404, "not_found"])
      expect(error.message).toMatch(/^There is no "list_order"\. The nearest are list_orders/)
    }).pipe(as(ada))
  )

  it.effect("looks the same as a spec that is not listed, which no hint names", () =>
    Effect.gen(function* () {
      const hiding = yield* open({ isListed: ({ name }) => name !== "echo" })
      const lacking = yield* Effect.provide(Mount.make(registry.subset("list_orders", "crash"), "http"), registry.layer)
      for (const name of ["echo", "ecko"]) {
        expect(yield* Effect.flip(hiding.call(name, {}))).toEqual(yield* Effect.flip(lacking.call(name, {})))
      }
    }).pipe(as(ada))
  )

  it.effect("gets a short answer, however odd or long", () =>
    Effect.gen(function* () {
      for (const name of ["", "__proto__", "constructor", "x".repeat(1e6)]) {
        const { status, error } = yield* Effect.flip((yield* open()).call(name, {}))
        expect([status, error.message.length < 200]).toEqual([404, true])
      }
    }).pipe(as(ada))
  )
})

describe("seeds", () => {
  const counting = (log: Array<string>, name: string) =>
    Layer.effect(
      Project,
      Effect.acquireRelease(
        Effect.sync(() => (log.push(`open ${name}`), name)),
        () => Effect.sync(() => log.push(`close ${name}`))
      )
    )
  const both = (mount: Mount.Mount) => Effect.forEach([ada, bob], (who) => as(who)(mount.call("show_project", {})))

  it.effect("of the pool are built once, and last as long as the mount", () =>
    Effect.gen(function* () {
      const log: Array<string> = []
      const mount = Mount.make(seeded, "http", { poolSeeds: counting(log, "pool") })
      expect(yield* Effect.scoped(Effect.flatMap(mount, both))).toEqual([{ name: "pool" }, { name: "pool" }])
      expect(log).toEqual(["open pool", "close pool"])
    }).pipe(Effect.provide(seeded.layer))
  )

  it.effect("of a call are built from its caller, and end with it", () =>
    Effect.gen(function* () {
      const log: Array<string> = []
      const mount = yield* Mount.make(seeded, "http", { callSeeds: ({ principal }) => counting(log, principal.id) })
      expect(yield* both(mount)).toEqual([{ name: "ada" }, { name: "bob" }])
      expect(log).toEqual(["open ada", "close ada", "open bob", "close bob"])
    }).pipe(Effect.provide(seeded.layer))
  )

  it.effect("may refuse a call, and may not replace its principal", () =>
    Effect.gen(function* () {
      const refusal = Effect.fnUntraced(function* (seeds: Layer.Layer<Project, NotPermitted>) {
        return yield* Effect.flip(both(yield* Mount.make(seeded, "http", { callSeeds: () => seeds })))
      })
      expect((yield* refusal(Layer.effect(Project, Effect.fail(new NotPermitted())))).status).toBe(403)
      expect(yield* refusal(Layer.merge(Layer.succeed(Project, "p"), Principal.layer(staff)))).toEqual(internal)
    }).pipe(Effect.provide(seeded.layer), quietly)
  )
})

describe("server arguments", () => {
  const binding = open({ serverArguments: ({ tenantId }) => ({ echo: { bound: { owner: tenantId } } }) })

  it.effect("are in no schema, and replace what the caller sent", () =>
    Effect.gen(function* () {
      const mount = yield* binding
      expect((yield* mount.list)[1]!.inputSchema.properties).toEqual({})
      expect(yield* mount.call("echo", { owner: "other" })).toMatchObject({ owner: "acme" })
    }).pipe(as(ada))
  )

  it.effect("refuse the call where the principal has no value", () =>
    Effect.gen(function* () {
      expect((yield* Effect.flip((yield* binding).call("echo", { owner: "acme" }))).error.code).toBe("not_permitted")
    }).pipe(as(bob))
  )

  it.effect("for a misspelt spec stop every call", () =>
    Effect.gen(function* () {
      const mount = yield* open({ serverArguments: () => ({ ecko: { withheld: ["owner"] } }) as {} })
      expect(yield* defectOf(mount.list)).toMatch(/ecko: serverArguments names it/)
      expect(yield* Effect.flip(mount.call("echo", { owner: "other" }))).toEqual(internal)
    }).pipe(as(ada), quietly)
  )
})

describe("maxPageSize", () => {
  it.effect("lowers the schema's limit and the page alike", () =>
    Effect.gen(function* () {
      const mount = yield* open({ maxPageSize: 2 })
      expect((yield* mount.list)[0]!.inputSchema.properties).toMatchObject({ limit: { maximum: 2, default: 2 } })
      for (const raw of [{}, { limit: 100 }]) {
        expect(yield* mount.call("list_orders", raw)).toMatchObject({ items: [{ id: 1 }, { id: 2 }], totalPages: 2 })
      }
    }).pipe(as(ada))
  )

  it.effect.each([0, 1.5, NaN])("is refused at the start if it is %s", (maxPageSize) =>
    Effect.map(defectOf(open({ maxPageSize })), (defect) => expect(defect).toMatch(/integer of at least 1/))
  )
})

describe("an unexpected failure", () => {
  it.effect("goes to the log, and the caller learns nothing", () =>
    Effect.gen(function* () {
      const logged: Array<string> = []
      const logger = Logger.layer([Logger.make(({ cause }) => logged.push(Cause.pretty(cause)))])
      expect(yield* Effect.provide(Effect.flip((yield* open()).call("crash", {})), logger)).toEqual(internal)
      expect(logged).toEqual([expect.stringContaining("hunter2")])
    }).pipe(as(staff))
  )

  it.effect("in an option of the mount is internal too", () =>
    Effect.gen(function* () {
      const fail = (): never => {
        throw new Error("password=hunter2")
      }
      for (const options of [{ isListed: fail }, { serverArguments: fail }, { callSeeds: fail }]) {
        expect(yield* Effect.flip((yield* open(options)).call("echo", {}))).toEqual(internal)
      }
    }).pipe(as(ada), quietly)
  )
})

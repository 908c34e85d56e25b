import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Schema } from "effect"
import {
  ArgumentLimits,
  CallContext,
  dispatch,
  type IntentState,
  NotFound,
  Paging,
  Permission,
  Presenter,
  Principal,
  RowSecurity,
  SelectorSpec,
  ServiceSpec,
  Transactor
} from "effect-spec-agents"
import { AgentStore } from "effect-spec-agents/agent"
import { type CallHooks, Gatekeeper } from "#kernel"
import { ada, call, defectOf, description, Id, outcome } from "./fixtures.ts"

it.effect("every stage from the lookup on runs inside the transaction, and again when that is retried", () =>
  Effect.gen(function* () {
    const seen: Array<string> = []
    const note = <A>(name: string, value: A) => (seen.push(name), value)
    const presenter = Presenter.make(Id, (row: { id: number }) => note("present", row))
    const spec = ServiceSpec<unknown>()("touch", { description, reads: Id.fields, presenter })
      .instance(({ id }) => note("lookup", { id }))
      .permissions(Permission.row(() => note("row", true)))
      .validate(() => note("validate", undefined))
      .precondition({ code: "open", reason: "It is closed.", holds: () => note("precondition", true) })
      .service(
        ({ instance }) => note("service", Effect.succeed(instance)),
        (row) => note("refetch", row)
      )
    const twice = Layer.succeed(Transactor, {
      transact: (effect) => {
        const once = Effect.suspend(() => note("begin", effect))
        return Effect.andThen(once, once)
      }
    })

    const dispatched = dispatch(spec, { id: 1 })
    expect(seen).toEqual([])
    yield* Effect.provide(dispatched, [Layer.provide(spec.layer, twice), Principal.layer(ada)])
    const attempt = ["begin", "lookup", "row", "validate", "precondition", "service", "refetch", "present"]
    expect(seen).toEqual([...attempt, ...attempt])
  })
)

it.effect("a cache that answers in a selector's place keeps it from running", () =>
  Effect.gen(function* () {
    let lookups = 0
    const spec = SelectorSpec<unknown>()("show", { kind: "one", description, presenter: Id })
      .selector(() => ({ id: ++lookups }))
      .permissions(Permission.SignedIn)
    expect(yield* call(spec, {}, { aroundRead: () => Effect.succeed({ id: 0 }) })).toEqual({ id: 0 })
    expect(yield* call(spec, {}, { aroundRead: (_, read) => Effect.andThen(read, read) })).toEqual({ id: 2 })
  })
)

it.effect("reads that a cache runs side by side each get RowSecurity's transaction", () =>
  Effect.gen(function* () {
    const IsOpen = Context.Reference("IsOpen", { defaultValue: () => false })
    const flagging = Layer.succeed(Transactor, { connection: {}, transact: Effect.provideService(IsOpen, true) })
    const seen: Array<boolean> = []
    const spec = SelectorSpec<unknown>()("show", { kind: "one", description, presenter: Id })
      .selector(() => Effect.map(Effect.andThen(Effect.yieldNow, IsOpen), (isOpen) => ({ id: seen.push(isOpen) })))
      .permissions(Permission.SignedIn)
    const aroundRead: CallHooks["aroundRead"] = (_, read) =>
      Effect.zipWith(read, read, (first, second) => ({ first, second }), { concurrent: true })
    const security = RowSecurity.layer(() => Effect.void).pipe(Layer.provide(flagging))
    const output = yield* Effect.provide(call(spec, {}, { aroundRead }), security)
    expect(seen).toEqual([true, true])
    expect(output).toEqual({ first: { id: 1 }, second: { id: 2 } })
  })
)

it.effect("a gatekeeper that runs its dispatch again calls outside only once", () =>
  Effect.gen(function* () {
    const intents = new Map<string, { state: IntentState }>()
    let calls = 0
    const spec = ServiceSpec<unknown>()("pay", { description })
      .permissions(Permission.SignedIn)
      .outside({
        intent: ({ call }) => Effect.sync(() => intents.set(call.idempotencyKey, { state: "pending" })),
        find: (key) => intents.get(key),
        state: ({ state }) => state,
        call: () => Effect.sync(() => calls++),
        settle: (intent) => Effect.sync(() => (intent.state = "settled")),
        refused: () => Effect.void
      })
    yield* Effect.provideService(call(spec, {}), Gatekeeper, ({ dispatch }) =>
      Effect.repeat(dispatch({}), { times: 1 })
    )
    expect([intents.size, calls]).toEqual([1, 1])
  })
)

it.effect.each([false, true])(
  "a key that a stage takes out of its arguments still reaches the gate (bulk: %s)",
  (bulk) =>
    Effect.gen(function* () {
      const spec = ServiceSpec<unknown>()("touch", { description, reads: Id.fields, bulk })
        .instance((args) => Reflect.deleteProperty(args, "id"))
        .permissions(Permission.SignedIn)
        .service(() => Effect.void)
      const [raw, shown] = [bulk ? { items: [{ id: 1 }] } : { id: 1 }, [] as Array<unknown>]
      yield* call(spec, raw, { gate: (request) => Effect.map(request.arguments, (args) => shown.push(args) > 0) })
      expect(shown).toEqual([bulk ? { items: [{ id: 1 }] } : { id: 1 }])
    })
)

it.effect("only `true` lets a row of a page through, also from a check that is written by hand", () =>
  Effect.gen(function* () {
    const ask = () => () => Effect.undefined as Effect.Effect<never>
    const spec = SelectorSpec<unknown>()("list", { kind: "list", description, presenter: Id })
      .selector(() => Paging.fromArray([{ id: 1 }]))
      .permissions({ description, needsInstance: true, ask })
    expect(yield* defectOf(call(spec, {}))).toContain("may not see")
  })
)

it.effect("a list whose selector gives a bare array is told the cure", () =>
  Effect.gen(function* () {
    const spec = SelectorSpec<unknown>()("list", { kind: "list", description, presenter: Id })
      .selector(() => [{ id: 1 }] as never)
      .permissions(Permission.SignedIn)
    expect(yield* defectOf(call(spec, {}))).toContain(
      "list: its selector gave an array; wrap that in Paging.fromArray."
    )
  })
)

it.effect("each row of a page is asked once, whether its check waits or not", () =>
  Effect.gen(function* () {
    const rows = Array.from({ length: 8 }, (_, id) => ({ id }))
    const asked: Array<number> = []
    const check = Permission.row<{ id: number }, { foreign: number }>(({ instance: { id }, args }) => {
      asked.push(id)
      const isOwn = id !== args.foreign
      return [isOwn, isOwn, Effect.succeed(isOwn), Promise.resolve(isOwn)][id % 4]!
    })
    const reads = { foreign: Schema.Int }
    const spec = SelectorSpec<unknown>()("list", { kind: "list", description, reads, presenter: Id })
      .selector(() => Paging.fromArray(rows))
      .permissions(check)

    expect((yield* call(spec, { foreign: -1 })).items).toEqual(rows)
    expect(asked).toEqual(rows.map(({ id }) => id))
    for (const { id } of rows) expect(yield* defectOf(call(spec, { foreign: id }))).toContain("may not see")
  })
)

it.effect("a presenter maps each row once and in order, whether it waits or not", () =>
  Effect.gen(function* () {
    const rows = Array.from({ length: 6 }, (_, id) => ({ id }))
    const mapped: Array<number> = []
    const presenter = Presenter.make(Id, ({ id }: { id: number }) => {
      mapped.push(id)
      const value = { id: id * 10 }
      return [value, value, Promise.resolve(value), Effect.sync(() => value)][id % 4]!
    })
    const spec = SelectorSpec<unknown>()("list", { kind: "list", description, presenter })
      .selector(() => Paging.fromArray(rows))
      .permissions(Permission.SignedIn)
    expect((yield* call(spec, {})).items).toEqual(rows.map(({ id }) => ({ id: id * 10 })))
    expect(mapped).toEqual(rows.map(({ id }) => id))
  })
)

it.effect("a slice that drops rows does not hide the pages after it", () =>
  Effect.gen(function* () {
    const spec = SelectorSpec<unknown>()("list", { kind: "list", description, presenter: Id })
      .selector(() => ({ count: Effect.succeed(4), slice: () => Effect.succeed([{ id: 1 }]) }))
      .permissions(Permission.SignedIn)
    expect(yield* call(spec, { limit: 2 })).toEqual({ items: [{ id: 1 }], page: 1, totalPages: 2, hasNext: true })
  })
)

it.effect("each run of one dispatch has a key of its own, and its stages share it, waiting or not", () =>
  Effect.gen(function* () {
    const keys: Array<string> = []
    const spec = SelectorSpec<unknown>()("show", { kind: "one", description, presenter: Id })
      .selector((_, { call }) => {
        keys.push(call.idempotencyKey)
        return CallContext.useSync(({ idempotencyKey }) => ({ id: keys.push(idempotencyKey) }))
      })
      .permissions(Permission.SignedIn)
    const dispatched = call(spec, {})
    yield* Effect.andThen(dispatched, dispatched)
    expect(keys).toEqual([keys[0], keys[0], keys[2], keys[2]])
    expect(keys[0]).not.toBe(keys[2])
  })
)

it.effect("the limits in a spec's own Layer hold, though its call never waits", () =>
  Effect.gen(function* () {
    const spec = SelectorSpec<unknown>()("show", { kind: "one", description, reads: Id.fields, presenter: Id })
      .selector(({ id }) => ({ id }))
      .permissions(Permission.SignedIn)
    const layers = [Layer.provide(spec.layer, ArgumentLimits.layer({ maxBytes: 8 })), Principal.layer(ada)] as const
    expect(yield* Effect.provide(dispatch(spec, { id: 1 }), layers)).toEqual({ id: 1 })
    const error = yield* Effect.flip(Effect.provide(dispatch(spec, { id: 123456 }), layers))
    expect(error).toMatchObject({ issues: [{ code: "too_large" }] })
  })
)

it.effect("a refusal that is thrown is the same from a plain function as from an async one", () =>
  Effect.gen(function* () {
    const plain = () => {
      throw new NotFound()
    }
    for (const thrower of [plain, async () => plain()]) {
      const [start, allowed] = [ServiceSpec<unknown>()("a", { description }), Permission.SignedIn]
      const specs = [
        start
          .instance(thrower)
          .permissions(allowed)
          .service(() => Effect.void),
        start.permissions(Permission.make(thrower)).service(() => Effect.void),
        start.permissions(Permission.anyOf(Permission.make(thrower), allowed)).service(() => Effect.void),
        start
          .permissions(allowed)
          .validate(thrower)
          .service(() => Effect.void),
        start.permissions(allowed).service(thrower),
        start.permissions(allowed).service(() => Effect.void, thrower),
        SelectorSpec<unknown>()("a", { kind: "list", description, presenter: Id })
          .selector(thrower)
          .permissions(allowed),
        SelectorSpec<unknown>()("a", { kind: "one", description, presenter: Presenter.make(Id, thrower) })
          .selector(() => ({}))
          .permissions(allowed)
      ]
      expect(yield* Effect.forEach(specs, (spec) => outcome(spec, {}))).toEqual(specs.map(() => "not_found"))
    }
  })
)

it.effect("a dispatch has a span inside a trace, and none elsewhere", () =>
  Effect.gen(function* () {
    const spec = SelectorSpec<unknown>()("show", {
      kind: "one",
      description,
      presenter: Schema.Struct({ name: Schema.String })
    })
      .selector(() => Effect.orElseSucceed(Effect.currentSpan, () => ({ name: "none" })))
      .permissions(Permission.SignedIn)
    expect(yield* call(spec, {})).toEqual({ name: "none" })
    expect(yield* Effect.withSpan(call(spec, {}), "request")).toEqual({ name: "dispatch show" })
  })
)

it.effect("a spec's service decodes and audits as its class does", () =>
  Effect.gen(function* () {
    const presenter = Schema.Struct({ at: Schema.Date })
    const spec = ServiceSpec<unknown>()("close", { description, presenter, atomic: false })
      .permissions(Permission.SignedIn)
      .service(() => Effect.succeed({ at: new Date(5) }))
    const both = Effect.all([spec.dispatch(), spec.use((service) => service.dispatch())])
    expect(yield* Effect.provide(both, spec.layer)).toEqual([{ at: new Date(5) }, { at: new Date(5) }])
    expect(yield* (yield* (yield* AgentStore).audit.list({ name: "close", outcome: "ok" })).count).toBe(2)
  }).pipe(Effect.provide([AgentStore.layerMemory, Principal.layer(ada)]))
)

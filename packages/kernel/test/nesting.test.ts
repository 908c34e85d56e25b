import { expect, it } from "@effect/vitest"
import { Effect, Layer, Logger, Schema } from "effect"
import {
  CallContext,
  dispatch,
  type IntentState,
  Permission,
  Principal,
  ServiceSpec,
  Transactor
} from "effect-spec-agents"
import { Agent, AgentStore } from "effect-spec-agents/agent"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
import { Tool } from "effect-spec-agents/tools"
import { digestOf } from "#kernel"
import { ada, call, description } from "./fixtures.ts"

/** A provider that pays each key once. `faults` are what its next calls do after paying. */
const payments = (...faults: Array<Effect.Effect<void>>) => {
  const [intents, paid] = [new Map<string, { state: IntentState }>(), new Set<string>()]
  const become = (state: IntentState) => (intent: { state: IntentState }) => Effect.sync(() => (intent.state = state))
  const Pay = ServiceSpec<unknown>()("pay", { description, reads: { cents: Schema.Int } })
    .permissions(Permission.SignedIn)
    .outside({
      intent: ({ call }) => Effect.sync(() => intents.set(call.idempotencyKey, { state: "pending" })),
      find: (key) => intents.get(key),
      state: ({ state }) => state,
      call: (_, { call }) => (paid.add(call.idempotencyKey), faults.shift() ?? Effect.void),
      settle: become("settled"),
      refused: become("refused")
    })
  const layer = Layer.provide(Pay.layer, Transactor.layerNone)
  return { paid, pay: Effect.provide(dispatch(Pay, { cents: 500 }), [layer, Logger.layer([])]) }
}

const around = (service: Effect.Effect<unknown, unknown, unknown>) =>
  ServiceSpec<unknown>()("outer", { description, atomic: false })
    .permissions(Permission.SignedIn)
    .service(() => service as Effect.Effect<unknown>)

const underKey = { call: { idempotencyKey: "k" } }

it.effect.each([1, 3])(
  "equal nested payments are each made, and a repeat makes none again (at once: %i)",
  (concurrency) =>
    Effect.gen(function* () {
      const { paid, pay } = payments()
      const outer = around(Effect.all([pay, pay, pay], { concurrency }))
      yield* call(outer, {}, underKey)
      expect(paid.size).toBe(3)
      yield* call(outer, {}, underKey)
      expect(paid.size).toBe(3)
      yield* call(outer, {}, { call: { idempotencyKey: "other" } })
      expect(paid.size).toBe(6)
    })
)

it.effect("payments under two equal nested calls are two", () =>
  Effect.gen(function* () {
    const { paid, pay } = payments()
    const middle = call(around(pay), {})
    yield* call(around(Effect.all([middle, middle, pay])), {}, underKey)
    expect(paid.size).toBe(3)
  })
)

it.effect("a nested payment that is tried again after an unknown outcome is the same payment", () =>
  Effect.gen(function* () {
    const { paid, pay } = payments(Effect.die(new Error("The connection was reset.")))
    yield* call(around(Effect.retry(pay, { times: 1 })), {})
    expect(paid.size).toBe(1)
  })
)

it.effect("a key that the service chooses makes a repeat", () =>
  Effect.gen(function* () {
    const { paid, pay } = payments()
    const keyed = Effect.provide(pay, CallContext.layer({ idempotencyKey: "invoice-7" }))
    yield* call(around(Effect.all([keyed, keyed])), {})
    expect(paid.size).toBe(1)
  })
)

it.effect("the first nested payment has the key under which version 0.1 stored its intent", () =>
  Effect.gen(function* () {
    const { paid, pay } = payments()
    yield* call(around(pay), {}, underKey)
    expect([...paid]).toEqual([yield* digestOf("acme", "ada", "pay", "k", { cents: 500 })])
  })
)

it.effect("nested writes have the same keys again when the outer transaction is retried", () =>
  Effect.gen(function* () {
    const keys: Array<string> = []
    const writing = (name: string, service) =>
      ServiceSpec<unknown>()(name, { description }).permissions(Permission.SignedIn).service(service)
    const inner = call(
      writing("inner", ({ call }) => Effect.sync(() => keys.push(call.idempotencyKey))),
      {}
    )
    const outer = writing("outer", () => Effect.all([inner, inner]))
    const twice = Layer.succeed(Transactor, { transact: (effect) => Effect.andThen(effect, effect) })
    yield* Effect.provide(dispatch(outer, {}, underKey), [Layer.provide(outer.layer, twice), Principal.layer(ada)])
    expect(keys).toEqual([keys[0], keys[1], keys[0], keys[1]])
    expect(new Set([...keys, "k"]).size).toBe(3)
  })
)

it.effect("equal payments of a plain tool are each made", () =>
  Effect.gen(function* () {
    const { paid, pay } = payments()
    const tools = [Tool.make("instalments", { description, handler: () => Effect.all([pay, pay]) })]
    const model = scriptedModel([{ calls: [{ name: "instalments" }] }, "Paid."])
    yield* Effect.provide(Agent.make("a", { tools }).handle("Pay."), [
      model.layer,
      AgentStore.layerMemory,
      layerPrincipal("ada")
    ])
    expect(paid.size).toBe(2)
  })
)

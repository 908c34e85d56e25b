import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { Paging, Permission, SelectorSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { ToolMount } from "effect-spec-agents/interop"

it.effect.each(["one", "list"] as const)("a selector of kind %s reads nothing until the user has said yes", (kind) =>
  Effect.gen(function* () {
    let reads = 0
    const registry = SpecRegistry.make(
      SelectorSpec()("report", {
        kind,
        description: "A report that is paid for.",
        reads: { id: Schema.Int },
        presenter: Schema.Struct({ id: Schema.Int })
      })
        .selector((row) => (reads++, kind === "one" ? row : Paging.fromArray([row])))
        .permissions(Permission.make(({ args }) => args.id !== 2))
    )
    const services = yield* Layer.build(Layer.provide(registry.layer, Transactor.layerNone))
    const mount = yield* Effect.provide(ToolMount.make(registry, { needsApproval: () => true }), services)
    const [{ needsApproval, call }] = yield* mount({ id: "ada" })

    const asked = yield* Effect.forEach([1, 2, "x"], (id) => needsApproval({ id }, `call ${id}`))
    expect([asked, reads]).toEqual([[true, false, false], 0])
    expect(yield* call({ id: 1 }, "call 1")).toMatchObject(kind === "one" ? { id: 1 } : { items: [{ id: 1 }] })
    expect(reads).toBe(1)
  })
)

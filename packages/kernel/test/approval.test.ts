import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { Permission, Principal, ServiceSpec, Transactor } from "effect-spec-agents"
import { dispatcherOf, type GateRequest } from "#kernel"
import { ada, call, description, findOrder, IsStaff, outcome, staff } from "./fixtures.ts"

const refund = (approval: { distinct?: boolean; when?: () => boolean } = {}) => {
  const written: Array<number> = []
  const spec = ServiceSpec<"refund">()("refund", {
    description,
    reads: {
      id: Schema.Int,
      by: Schema.String,
      reason: Schema.String.pipe(Schema.withDecodingDefaultKey(Effect.succeed("none")))
    },
    serverArguments: { bound: { by: ({ principal }) => principal.id } }
  })
    .instance(findOrder)
    .permissions(Permission.SignedIn)
    .approval({ by: IsStaff, when: ({ instance }) => instance.total > 100, ...approval })
    .service(({ instance }) => Effect.sync(() => written.push(instance.id)))
  return { spec, written }
}

it.effect("a spec's approval holds on every surface, and the service does not run", () =>
  Effect.gen(function* () {
    const { spec, written } = refund()
    for (const transport of ["direct", "agent", "mcp", "http", "cli"] as const) {
      expect(yield* outcome(spec, { id: 2 }, { call: { transport } })).toBe("approval_required")
    }
    expect(written).toEqual([])
  })
)

it.effect("the gate opens for a caller who passes `by`, unless the approver must be distinct", () =>
  Effect.gen(function* () {
    expect(yield* outcome(refund().spec, { id: 2 }, { as: staff })).toBe("ok")
    expect(yield* outcome(refund({ distinct: true }).spec, { id: 2 }, { as: staff })).toBe("approval_required")
  })
)

it.effect("only a `when` of false waives it", () =>
  Effect.gen(function* () {
    expect(yield* outcome(refund({ distinct: true }).spec, { id: 1 })).toBe("ok")
    expect(yield* outcome(refund({ when: () => undefined as never }).spec, { id: 1 })).toBe("approval_required")
  })
)

it.effect("a host's gate learns who must decide, and the arguments as they will be used", () =>
  Effect.gen(function* () {
    const asked: Array<unknown> = []
    const gate = ({ needs, fixed, arguments: args }: GateRequest) =>
      Effect.map(args, (json) => asked.push([needs, fixed, json]) > 0)
    const { spec, written } = refund()
    yield* call(spec, { id: "2", by: "sam" }, { gate })
    yield* call(spec, { id: 1 }, { gate })
    yield* call(refund({ distinct: true }).spec, { id: 2 }, { gate })
    expect(asked).toEqual([
      ["approver", ["by"], { id: 2, by: "ada", reason: "none" }],
      [undefined, ["by"], { id: 1, by: "ada", reason: "none" }],
      ["other_approver", ["by"], { id: 2, by: "ada", reason: "none" }]
    ])
    expect(written).toEqual([2, 1])
  })
)

it.effect("a host's gate can stop a call that the spec would let through", () =>
  Effect.map(outcome(refund().spec, { id: 1 }, { gate: () => Effect.succeed(false) }), (code) =>
    expect(code).toBe("approval_required")
  )
)

it.effect("a host can ask who may approve, and an approver cannot change a server argument", () =>
  Effect.gen(function* () {
    const { spec } = refund()
    const dispatcher = yield* Effect.provide(dispatcherOf(spec), Layer.provide(spec.layer, Transactor.layerNone))
    const may = (principal: Principal) => Effect.provide(dispatcher.mayApprove, Principal.layer(principal))
    expect([yield* may(staff), yield* may(ada), yield* may({ id: "", staff: true })]).toEqual([true, false, false])
    const revised = yield* dispatcher.revise({ id: 2, by: "ada", reason: "none" }, ["by"], { id: "3", by: "sam" })
    expect(revised).toEqual({ id: 3, by: "ada", reason: "none" })
  })
)

import { expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { Conflict, Permission, Refusal, ServiceSpec, ServiceValidationError, specInputSchema } from "effect-spec-agents"
import { call, description, Id, IsOwner, IsStaff, orders, outcome, refused } from "./fixtures.ts"

const setup = () => {
  const rows = structuredClone(orders)
  const spec = ServiceSpec<unknown>()("spend", {
    description,
    bulk: true,
    reads: { id: Schema.Int, amount: Schema.Int, by: Schema.String },
    serverArguments: { bound: { by: ({ principal }) => principal.id } },
    presenter: Schema.Struct({ id: Schema.Int, total: Schema.Int, by: Schema.String })
  })
    .instance(({ id }) => rows.find((row) => row.id === id))
    .permissions(IsOwner)
    .validate(({ args, instance }) =>
      args.amount > instance.total ? ServiceValidationError.at(["amount"], "Too much.") : undefined
    )
    .approval({ by: IsStaff, when: ({ args, instance }) => args.amount === instance.total })
    .service(({ args, instance }) =>
      Effect.sync(() => ({ id: args.id, by: args.by, total: (instance.total -= args.amount) }))
    )
  return { spec, totals: () => rows.map(({ total }) => total) }
}
const spend = (...pairs: Array<[id: unknown, amount: unknown]>) => ({
  items: pairs.map(([id, amount]) => ({ id, amount }))
})

it.effect("a bulk service takes items and gives a result for each, with server arguments bound in all", () =>
  Effect.gen(function* () {
    const { spec } = setup()
    expect(
      yield* call(spec, {
        items: [
          { id: 3, amount: 1, by: "bob" },
          { id: "1", amount: 2 }
        ]
      })
    ).toEqual({
      items: [
        { id: 3, total: 9, by: "ada" },
        { id: 1, total: 28, by: "ada" }
      ]
    })
    expect(JSON.stringify(specInputSchema(spec))).not.toContain('"by"')
    expect(yield* outcome(spec, spend())).toBe("invalid_arguments")
  })
)

it.effect.each<[string, object, string, Array<Array<string | number>>]>([
  [
    "wrong arguments",
    spend([1, "x"], [1, 1], ["y", 1]),
    "invalid_arguments",
    [
      ["items", 0, "amount"],
      ["items", 2, "id"]
    ]
  ],
  [
    "failed validations",
    spend([1, 1], [1, 99], [3, 99]),
    "invalid_arguments",
    [
      ["items", 1, "amount"],
      ["items", 2, "amount"]
    ]
  ],
  ["someone else's row", spend([1, 1], [2, 1]), "not_permitted", [["items", 1]]],
  ["a missing row", spend([1, 1], [3, 1], [9, 1]), "not_found", [["items", 2]]]
])("issues carry the item's index, and no item is written: %s", ([, raw, code, paths]) =>
  Effect.gen(function* () {
    const { spec, totals } = setup()
    const { error } = yield* refused(spec, raw)
    expect([error.code, error.issues!.map(({ path }) => path)]).toEqual([code, paths])
    expect(totals()).toEqual([30, 500, 10])
  })
)

it.effect("an item is checked against what earlier items did to its row", () =>
  Effect.gen(function* () {
    expect((yield* refused(setup().spec, spend([1, 20], [1, 20]))).error.message).toBe("items[1].amount: Too much.")
    expect(yield* outcome(setup().spec, spend([1, 15], [1, 15]))).toBe("approval_required")
  })
)

it.effect("one item that needs approval holds the whole call", () =>
  Effect.gen(function* () {
    const { spec, totals } = setup()
    expect(yield* outcome(spec, spend([1, 1], [3, 10]))).toBe("approval_required")
    expect(totals()).toEqual([30, 500, 10])
  })
)

it.effect("an error value that the app reuses takes no index into other calls", () =>
  Effect.gen(function* () {
    const busy = new Conflict({ message: "Busy." })
    const spec = ServiceSpec<unknown>()("a", { description, bulk: true, reads: Id.fields })
      .permissions(Permission.SignedIn)
      .service(() => Effect.fail(busy))
    expect((yield* refused(spec, { items: [{ id: 1 }] })).error.issues).toEqual([
      { path: ["items", 0], code: "conflict", message: "Busy." }
    ])
    expect(Refusal.fromError(busy).error).toEqual({ code: "conflict", message: "Busy." })
  })
)

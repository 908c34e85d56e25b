import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Schema } from "effect"
import {
  Conflict,
  openActions,
  Paging,
  Permission,
  type PermissionCheck,
  Presenter,
  Principal,
  SelectorSpec,
  ServiceSpec,
  Unrestricted
} from "effect-spec-agents"
import {
  ada,
  bob,
  call,
  defectOf,
  description,
  findOrder,
  Id,
  IsOwner,
  IsStaff,
  orders,
  outcome,
  refused,
  staff
} from "./fixtures.ts"

const { allOf, anyOf, noneOf } = Permission
type Order = (typeof orders)[number]
type Check = PermissionCheck<typeof Id.Type, Order, Conflict>

const guarded = <R>(check: PermissionCheck<typeof Id.Type, Order, Conflict, R>) =>
  SelectorSpec<unknown>()("a", { kind: "one", description, reads: Id.fields, presenter: Id })
    .selector(findOrder)
    .permissions(check)
const ask = (check: Check, id = 1) => outcome(guarded(check), { id })

const operation = (answer: unknown): Check => Permission.make(() => answer as boolean)
const row = (answer: unknown): Check => Permission.row(() => answer as boolean)

it.effect("only an Unrestricted spec answers a caller who has not signed in", () =>
  Effect.gen(function* () {
    const open = ServiceSpec<unknown>()("a", { description }).permissions(Unrestricted).service(Effect.succeed)
    expect(yield* outcome(open, {}, { as: Principal.anonymous })).toBe("ok")
    for (const as of [Principal.anonymous, {} as Principal]) {
      for (const check of [operation(true), noneOf(IsStaff)]) {
        expect(yield* outcome(guarded(check), { id: 1 }, { as })).toBe("unauthenticated")
      }
    }
  })
)

it.effect("a check sees the principal, the decoded arguments, the call, the row and services", () =>
  Effect.gen(function* () {
    class Project extends Context.Service<Project, string>()("Project") {}
    let seen: unknown
    const check = Permission.row((input) => Project.useSync((project) => ((seen = { ...input, project }), true)))
    yield* Effect.provideService(call(guarded(check), { id: "1" }), Project, "p")
    expect(seen).toMatchObject({
      principal: ada,
      args: { id: 1 },
      call: { action: "a" },
      instance: orders[0],
      project: "p"
    })
  })
)

it.effect("only true grants, and under noneOf only false does", () =>
  Effect.gen(function* () {
    for (const answer of [1, "true", {}, 0, undefined, null, Effect.succeed("yes")]) {
      for (const check of [operation(answer), row(answer)]) {
        for (const composed of [check, anyOf(check), noneOf(check), noneOf(noneOf(check))]) {
          expect(yield* ask(composed)).toBe("not_permitted")
        }
      }
    }
    expect(yield* ask(operation(Effect.succeed(true)))).toBe("ok")
  })
)

it.effect("a refused operation does not tell whether the row exists", () =>
  Effect.gen(function* () {
    expect(yield* ask(allOf(IsOwner, IsStaff), 99)).toBe("not_permitted")
    expect(yield* ask(IsOwner, 99)).toBe("not_found")
  })
)

it.effect("compositions, two deep and across both levels, agree with boolean logic", () =>
  Effect.gen(function* () {
    type Case = readonly [Check, boolean]
    const leaves = [true, false].flatMap((value): Array<Case> => [
      [operation(value), value],
      [row(value), value]
    ])
    const combine = (left: Array<Case>, right: Array<Case>) =>
      left.flatMap(([a, x]) =>
        right.flatMap(([b, y]): Array<Case> => [
          [allOf(a, b), x && y],
          [anyOf(a, b), x || y],
          [noneOf(a, b), !x && !y]
        ])
      )
    for (const [check, expected] of combine(combine(leaves, leaves), leaves)) {
      expect(yield* ask(check), check.description).toBe(expected ? "ok" : "not_permitted")
    }
  })
)

it.effect("in anyOf, one member must pass at both levels", () =>
  Effect.map(ask(anyOf(allOf(operation(true), row(false)), allOf(operation(false), row(true)))), (code) =>
    expect(code).toBe("not_permitted")
  )
)

it.effect("a check that fails or dies fails the call, whatever it is composed into", () =>
  Effect.gen(function* () {
    const around = (check: Check) => [check, anyOf(check, row(true)), noneOf(check), allOf(operation(true), check)]
    for (const level of [operation, row]) {
      for (const check of around(level(Effect.fail(new Conflict())))) expect(yield* ask(check)).toBe("conflict")
      for (const check of around(level(Effect.die("down")))) expect(yield* defectOf(ask(check))).toBe("down")
    }
  })
)

it("an empty list, and Unrestricted as a member, are refused", () => {
  for (const compose of [allOf, anyOf, noneOf] as Array<(...members: Array<never>) => unknown>) {
    expect(() => compose()).toThrow("the list is empty")
    expect(() => compose(Unrestricted as never)).toThrow("Unrestricted stands alone")
  }
})

it.effect("on a list, a row that fails the check is a defect", () =>
  Effect.gen(function* () {
    const careless = SelectorSpec<unknown>()("careless", { kind: "list", description, presenter: Id })
      .selector(() => Paging.fromArray(orders))
      .permissions(anyOf(IsStaff, IsOwner))
    expect(yield* defectOf(call(careless))).toContain("careless: the selector gave a row that the caller may not see")
    expect((yield* call(careless, {}, { as: staff })).items).toHaveLength(3)
  })
)

describe("preconditions", () => {
  const action = <const Name extends string>(name: Name, check: Check, status: string) =>
    ServiceSpec<Name>()(name, { description, reads: Id.fields })
      .instance(findOrder)
      .permissions(check)
      .precondition({
        code: `not_${status}`,
        reason: `It is not ${status}.`,
        holds: ({ instance }) => instance.status === status
      })
      .service(() => Effect.die("A service ran."))
  const actions = [
    action("cancel", IsOwner, "open"),
    action("send_back", IsOwner, "shipped"),
    action("ship", IsStaff, "open")
  ]

  it.effect("one that does not hold refuses with its code and reason", () =>
    Effect.map(refused(actions[0]!, { id: 3 }), (refusal) =>
      expect(refusal).toEqual({ status: 409, error: { code: "not_open", message: "It is not open." } })
    )
  )

  it.effect("a presenter lists the actions that are open to this principal on each row", () =>
    Effect.gen(function* () {
      const list = SelectorSpec<unknown>()("a", {
        kind: "list",
        description,
        presenter: Presenter.make(Schema.Struct({ open: Schema.Array(Schema.String) }), (order: Order) =>
          Effect.all({ open: openActions(actions, order) })
        )
      })
        .selector(() => Paging.fromArray(orders))
        .permissions(Unrestricted)
      const openTo = (as: Principal) =>
        Effect.map(call(list, {}, { as }), ({ items }) =>
          (items as Array<{ open: Array<string> }>).map(({ open }) => open.join())
        )
      expect(yield* openTo(ada)).toEqual(["cancel", "", "send_back"])
      expect(yield* openTo(bob)).toEqual(["", "cancel", ""])
      expect(yield* openTo(staff)).toEqual(["ship", "ship", ""])
      expect(yield* openTo(Principal.anonymous)).toEqual(["", "", ""])
    })
  )
})

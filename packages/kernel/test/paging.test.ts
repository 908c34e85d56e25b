import { expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { paginateOutput, Paging, SelectorSpec, type Slice, specInputSchema, Unrestricted } from "effect-spec-agents"
import { call, description, Id, type Options, refused } from "./fixtures.ts"

const rows = Array.from({ length: 450 }, (_, at) => ({ id: at + 1, group: at % 3 }))

const listing = (options: { maxLimit?: number; defaultOrdering?: ["-id"] } = {}) =>
  SelectorSpec<unknown>()("a", {
    kind: "list",
    description,
    presenter: Id,
    filters: { group: Schema.Int },
    sorts: ["id", "group"],
    ...options
  })
    .selector(({ group }) => Paging.fromArray(rows.filter((row) => group === undefined || row.group === group)))
    .permissions(Unrestricted)
const List = listing()

const summary = (raw: unknown, options?: Options, spec = List) =>
  Effect.map(call(spec, raw, options), ({ items, ...page }) => {
    const ids = (items as Array<{ id: number }>).map(({ id }) => id)
    return { first: ids[0], size: ids.length, ...page }
  })

it.effect.each<[string, object, object]>([
  ["a page has 50 items unless asked", {}, { first: 1, size: 50, page: 1, totalPages: 9, hasNext: true }],
  [
    "a limit is clamped to 200",
    { limit: 999, page: "2" },
    { first: 201, size: 200, page: 2, totalPages: 3, hasNext: true }
  ],
  [
    "a page past the end is the last",
    { limit: 200, page: 99 },
    { first: 401, size: 50, page: 3, totalPages: 3, hasNext: false }
  ],
  ["a full last page has no next", { page: 9 }, { first: 401, size: 50, page: 9, totalPages: 9, hasNext: false }],
  ["an empty list is page 1 of 1", { group: 7, page: 3 }, { size: 0, page: 1, totalPages: 1, hasNext: false }],
  ["a filter is an optional read", { group: "2" }, { first: 3, size: 50, page: 1, totalPages: 3, hasNext: true }],
  [
    "sorts apply in turn",
    { ordering: ["group", "-id"] },
    { first: 448, size: 50, page: 1, totalPages: 9, hasNext: true }
  ]
])("%s", ([, raw, expected]) => Effect.map(summary(raw), (page) => expect(page).toEqual(expected)))

it.effect("a spec sets its largest page, which its schema advertises and a mount can only lower", () =>
  Effect.gen(function* () {
    const small = listing({ maxLimit: 20 })
    expect(specInputSchema(List)).toMatchObject({ properties: { limit: { minimum: 1, maximum: 200, default: 50 } } })
    expect(specInputSchema(small)).toMatchObject({ properties: { limit: { maximum: 20, default: 20 } } })
    expect((yield* summary({ limit: 99 }, { maxLimit: 500 }, small)).size).toBe(20)
    expect((yield* summary({}, { maxLimit: 5 }, small)).size).toBe(5)
  })
)

it.effect("the default ordering holds when none is given, or an empty one", () =>
  Effect.gen(function* () {
    const newestFirst = listing({ defaultOrdering: ["-id"] })
    for (const raw of [{}, { ordering: null }, { ordering: [] }])
      expect((yield* summary(raw, {}, newestFirst)).first).toBe(450)
    expect((yield* summary({ ordering: ["id"] }, {}, newestFirst)).first).toBe(1)
  })
)

it.effect.each<[object, string]>([
  [{ ordering: "id" }, "ordering: Expected an array."],
  [{ ordering: ["total"] }, 'ordering[0]: Expected one of "id", "-id", "group", "-group".'],
  [{ page: 0 }, "page: Expected a value greater than or equal to 1."],
  [{ limit: -1 }, "limit: Expected a value greater than or equal to 1."]
])("%j is refused", ([raw, message]) =>
  Effect.map(refused(List, raw), ({ error }) => expect(error.message).toBe(message))
)

it.effect("any data layer is asked for a count and one slice", () =>
  Effect.gen(function* () {
    const slices: Array<Slice> = []
    const source = { count: Effect.succeed(25), slice: (slice: Slice) => Effect.sync(() => [slices.push(slice)]) }
    yield* paginateOutput(source, { page: 9, limit: 10, ordering: ["-a"] })
    expect(slices).toEqual([{ offset: 20, limit: 10, ordering: [{ name: "a", descending: true }] }])
    expect((yield* Effect.flip(paginateOutput(source, { limit: 1.5 }))).message).toContain("limit: Expected an integer")
  })
)

it.effect("an array sorts absent values last, keeps ties in order and is left as it was", () =>
  Effect.gen(function* () {
    const names = Object.freeze([null, "bb", "c", "aa"])
    const { items } = yield* paginateOutput(Paging.fromArray(names, { size: (name) => name?.length }), {
      ordering: ["size"]
    })
    expect(items).toEqual(["c", "bb", "aa", null])
  })
)

const longList = (paging: "page" | "optional-count", filters = {}) => {
  const [source, seen] = [Paging.fromArray(rows), { counts: 0 }]
  const count = Effect.tap(source.count, () => Effect.sync(() => seen.counts++))
  const spec = SelectorSpec<unknown>()("a", { kind: "list", paging, description, presenter: Id, filters })
    .selector(() => ({ ...source, count }))
    .permissions(Unrestricted)
  return (raw: object) => Effect.map(summary(raw, undefined, spec as never), (page) => ({ ...page, ...seen }))
}

it.effect.each<[string, object, object]>([
  ["counts unless told not to", {}, { first: 1, size: 50, page: 1, totalPages: 9, hasNext: true, counts: 1 }],
  [
    "knows of the next page without counting",
    { count: "false", page: 2 },
    { first: 51, size: 50, page: 2, totalPages: 3, hasNext: true, counts: 0 }
  ],
  [
    "knows a full last page without counting",
    { count: false, page: 9 },
    { first: 401, size: 50, page: 9, totalPages: 9, hasNext: false, counts: 0 }
  ],
  [
    "still gives the last page for one past the end",
    { count: false, page: 10 },
    { first: 401, size: 50, page: 9, totalPages: 9, hasNext: false, counts: 1 }
  ]
])("a list with an optional count %s", ([, raw, expected]) =>
  Effect.map(longList("optional-count")(raw), (page) => expect(page).toEqual(expected))
)

it.effect('"count" is reserved only on a list with an optional count', () =>
  Effect.gen(function* () {
    const filters = { count: Schema.Boolean }
    expect(() => longList("optional-count", filters)).toThrow('"count" is reserved')
    expect(yield* longList("page", filters)({ count: false })).toMatchObject({ totalPages: 9 })
  })
)

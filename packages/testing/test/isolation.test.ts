import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import {
  Conflict,
  CursorKey,
  Paging,
  Permission,
  type Principal,
  SelectorSpec,
  ServiceSpec,
  SpecRegistry,
  Transactor
} from "effect-spec-agents"
import { assertIsolation, type IsolationFailure } from "effect-spec-agents/testing"
import { pglite } from "../../store/test/databases.ts"

const owner = { id: "ada", tenantId: "acme" }
const Note = Schema.Struct({ id: Schema.Int })
const about = { description: "A spec under test.", presenter: Note }
const reads = { id: Schema.Int }
const first = { arguments: { id: 1 } }

type Rule = (note: { readonly ownerId: string; readonly tenantId: string }, principal: Principal) => boolean
const sound: Rule = (note, { id, tenantId }) => note.ownerId === id && note.tenantId === tenantId

/** Notes under a rule of who sees which. Nothing rolls back, and the delete is listed first. */
const app = (rule: Rule) => {
  const others = Array.from({ length: 60 }, (_, at) => ({ id: 100 + at, ownerId: "bob", tenantId: "acme" }))
  let notes = [...others, { id: 1, ownerId: "ada", tenantId: "acme" }]
  const seen = (principal: Principal) => notes.filter((note) => rule(note, principal))
  class Remove extends ServiceSpec<Remove>()("remove", { ...about, reads })
    .instance(({ id }, { principal }) => seen(principal).find((note) => note.id === id))
    .permissions(Permission.SignedIn)
    .service(({ instance }) => Effect.sync(() => ((notes = others), instance))) {}
  class Get extends SelectorSpec<Get>()("get", { ...about, kind: "one", reads })
    .selector(({ id }, { principal }) => seen(principal).find((note) => note.id === id))
    .permissions(Permission.SignedIn) {}
  class List extends SelectorSpec<List>()("list", { ...about, kind: "list" })
    .selector((_, { principal }) => Paging.fromArray(seen(principal)))
    .permissions(Permission.SignedIn) {}
  return SpecRegistry.make(Remove, Get, List)
}

const named = <R>(check: Effect.Effect<void, IsolationFailure, R>) =>
  Effect.match(check, {
    onSuccess: () => [],
    onFailure: ({ findings }) => findings.map(({ spec, caller, kind }) => `${spec} ${caller} ${kind}`)
  })

const check = (rule: Rule, fixtures: object = {}) => {
  const registry = app(rule)
  const all = { owner, specs: { remove: first, get: first, list: {} }, ...fixtures }
  return Effect.provide(named(assertIsolation(registry, all)), Layer.provide(registry.layer, Transactor.layerNone))
}

it.effect("specs that keep to their owner pass", () => Effect.map(check(sound), (found) => expect(found).toEqual([])))

it.effect("specs that forget the tenant are named, though a delete is listed before them", () =>
  Effect.gen(function* () {
    const found = yield* check((note, { id }) => note.ownerId === id)
    expect(found).toEqual(expect.arrayContaining(["get", "list", "remove"].map((spec) => `${spec} otherTenant leak`)))
    expect(found.join()).not.toContain("otherUser")
  })
)

it.effect("a row that leaks on a later page is found, unless that caller is allowed", () =>
  Effect.gen(function* () {
    const rule: Rule = (note, principal) => (principal.id === "bob" ? true : sound(note, principal))
    const otherUser = { id: "bob", tenantId: "acme" }
    expect(yield* check(rule, { otherUser })).toContain("list otherUser leak")
    const allow = ["otherUser"]
    const specs = { remove: { ...first, allow }, get: { ...first, allow }, list: { allow } }
    expect(yield* check(rule, { otherUser, specs })).toEqual([])
  })
)

it.effect("a list that pages by cursor is read to its end", () => {
  const rows = [1, 2, 3].map((id) => ({ id }))
  class Feed extends SelectorSpec<Feed>()("feed", { ...about, kind: "list", paging: "cursor", maxLimit: 1 })
    .selector((_, { principal }) =>
      Paging.cursorFromArray(rows.slice(principal.id === "ada" ? 0 : 2), { key: ({ id }) => id })
    )
    .permissions(Permission.SignedIn) {}
  return named(assertIsolation(SpecRegistry.make(Feed), { owner, specs: { feed: { allow: ["otherTenant"] } } })).pipe(
    Effect.map((found) => expect(found).toEqual(["feed otherUser leak"])),
    Effect.provide(Layer.provide(Feed.layer, CursorKey.layerRandom))
  )
})

it.effect("a missing fixture, one that the owner cannot call and an empty list prove nothing", () =>
  Effect.gen(function* () {
    const found = yield* check(() => false, { specs: { get: first, list: {} } })
    expect(found).toEqual(["remove owner unproven", "get owner unproven", "list owner unproven"])
  })
)

it.effect("writes are rolled back, nothing outside is called, and a failure that is no refusal does not pass", () =>
  Effect.gen(function* () {
    const sql = yield* SqlClient
    yield* sql`create table notes as select 1 as id`
    class Wipe extends ServiceSpec<Wipe>()("wipe", about)
      .permissions(Permission.SignedIn)
      .service(() => Effect.map(sql<{ id: number }>`delete from notes returning id`, ([row]) => row!)) {}
    class Busy extends ServiceSpec<Busy>()("busy", about)
      .permissions(Permission.SignedIn)
      .service(({ principal }) => (principal.id === "ada" ? Effect.succeed({ id: 1 }) : Effect.fail(new Conflict()))) {}
    let paid = 0
    class Pay extends ServiceSpec<Pay>()("pay", about)
      .permissions(Permission.SignedIn)
      .outside({
        intent: () => sql`insert into notes values (2)`,
        find: () => Effect.map(sql<{ id: number }>`select id from notes where id = 2`, ([row]) => row),
        state: () => "pending",
        call: async () => paid++,
        settle: () => Effect.void,
        refused: () => Effect.void
      }) {}
    const registry = SpecRegistry.make(Wipe, Busy, Pay)
    const found = yield* named(
      assertIsolation(registry, { owner, otherTenant: false, specs: { wipe: {}, busy: {}, pay: {} } })
    ).pipe(Effect.provide(registry.layer))
    expect(found).toEqual(["wipe otherUser leak", "busy otherUser unproven", "pay otherUser leak"])
    expect(paid).toBe(0)
    expect(yield* sql`select id from notes`).toEqual([{ id: 1 }])
  }).pipe(Effect.provide(pglite.layer))
)

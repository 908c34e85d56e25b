import { describe, expect, it, layer } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Conflict, Mount, Permission, Principal, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { Agent, AgentStore, listAudit, Plan, Runs } from "effect-spec-agents/agent"
import { scriptedModel } from "effect-spec-agents/testing"
import { AgentDeps, SpecToolset } from "effect-spec-agents/tools"
import { databases } from "./databases.ts"
import { as, asAda, asColleague, outcome } from "./fixtures.ts"

let lastId = 0

const declare = (name: string, options: object = {}) =>
  ServiceSpec()(name, {
    description: "Book a seat.",
    reads: { flight: Schema.String, fails: Schema.optionalKey(Schema.Boolean) },
    presenter: Schema.Struct({ id: Schema.Int }),
    destructive: false,
    ...options
  })
    .instance(({ flight }) => ({ code: flight.toUpperCase() }))
    .permissions(Permission.row(({ principal }) => principal.id === "ada"))
    .subject("flight", ({ instance }) => instance.code)
    .subject("seat", { created: ({ id }) => id })
const book = ({ args }) => (args.fails ? new Conflict({ message: "Full." }) : Effect.sync(() => ({ id: ++lastId })))

const Book = declare("book").service(book)
const BookMany = declare("book_many", { bulk: true }).service(book)
const BookAsked = declare("book_asked", { destructive: true }).service(book)
const BookAsync = declare("book_async").service(async () => ({ id: ++lastId }))
const intents = new Map()
const BookOutside = declare("book_outside").outside({
  intent: ({ call }) => Effect.sync(() => intents.set(call.idempotencyKey, { id: ++lastId, state: "pending" })),
  find: (key) => intents.get(key),
  state: ({ state }) => state,
  call: (intent) => (intent.wasTried ? Effect.void : ((intent.wasTried = true), Effect.die("The line is down."))),
  settle: (intent) => Effect.sync(() => (intent.state = "settled")),
  refused: () => Effect.void
})
const specs = SpecRegistry.make(Book, BookMany, BookAsked, BookAsync, BookOutside)
const toolsets = [SpecToolset.make(specs)]
const ListAudit = listAudit(Permission.SignedIn)

/** Oldest first. */
const about = (subject: string) =>
  Effect.map(ListAudit.dispatch({ subject }), ({ items }) =>
    items.toReversed().map(({ name, outcome, subjects }) => [name, outcome, ...subjects.map(({ id }) => id)].join(" "))
  )
const calling =
  (...calls) =>
  (effect) =>
    Principal.use((user) =>
      Effect.provide(effect, [scriptedModel([{ calls }, "Done."]).layer, AgentDeps.layer({ user })])
    )

const memory = { name: "memory", layer: Layer.merge(AgentStore.layerMemory, Transactor.layerNone) }

describe.each([memory, ...databases])("subjects, on $name", (store) => {
  layer(Layer.provideMerge(Layer.merge(specs.layer, ListAudit.layer), store.layer), { timeout: 60_000 })((it) => {
    it.effect("a record names the row that was found and the one that was made, in its tenant only", () =>
      Effect.gen(function* () {
        const { id } = yield* Book.dispatch({ flight: "tp:1\u00e9" })
        const later = yield* BookAsync.dispatch({ flight: "tp2" })
        expect(yield* about("flight:TP:1\u00c9")).toEqual([`book ok TP:1\u00c9 ${id}`])
        expect(yield* about(`seat:${later.id}`)).toEqual([`book_async ok TP2 ${later.id}`])
        expect(yield* about(`flight:${id}`)).toEqual([])
        expect(yield* as({ id: "ada", tenantId: "other" })(about(`seat:${id}`))).toEqual([])
        expect(yield* outcome(about("TP2"))).toBe("ServiceValidationError")
      }).pipe(asAda)
    )

    it.effect("a refused or withdrawn attempt is found under its row", () =>
      Effect.gen(function* () {
        yield* outcome(asColleague("bob")(Book.dispatch({ flight: "tp1" })))
        const run = yield* Agent.make("desk", { toolsets })
          .handle("Book")
          .pipe(calling({ name: "book_asked", arguments: { flight: "tp1" } }))
        yield* Runs.cancel(run.runId)
        expect(yield* about("flight:TP1")).toEqual([
          "book not_permitted TP1",
          "book_asked approval_required TP1",
          "book_asked withdrawn TP1"
        ])
      }).pipe(asAda)
    )

    it.effect("a denial is found under its row", () =>
      Effect.gen(function* () {
        const Desk = Agent.make("desk", { toolsets })
        yield* Effect.gen(function* () {
          const run = yield* Desk.handle("Book")
          yield* Desk.decide(run.approvals[0].id, { approve: false })
          yield* Desk.resume(run.runId)
        }).pipe(calling({ name: "book_asked", arguments: { flight: "tp1" } }))
        expect(yield* about("flight:TP1")).toEqual(["book_asked approval_required TP1", "book_asked denied TP1"])
      }).pipe(asAda)
    )

    it.effect("a bulk call names each item's rows once, and none that were rolled back", () =>
      Effect.gen(function* () {
        const { items } = yield* BookMany.dispatch({ items: [{ flight: "a" }, { flight: "b" }, { flight: "a" }] })
        yield* outcome(BookMany.dispatch({ items: [{ flight: "b" }, { flight: "c", fails: true }] }))
        expect(yield* about("flight:B")).toEqual([
          `book_many ok A B ${items.map(({ id }) => id).join(" ")}`,
          "book_many conflict B C"
        ])
      }).pipe(asAda)
    )

    it.effect("an outside call names its intent when it is broken off, and when a repeat completes it", () =>
      Effect.gen(function* () {
        const { call } = yield* Mount.make(specs, "http")
        const attempt = call("book_outside", { flight: "a" }, { idempotencyKey: "k" })
        yield* Effect.flip(attempt)
        const { id } = yield* attempt
        expect(yield* about(`seat:${id}`)).toEqual([`book_outside outcome_unknown A ${id}`, `book_outside ok ${id}`])
      }).pipe(asAda)
    )

    if (store === memory) return

    it.effect("each step of an applied plan names its own rows", () =>
      Effect.gen(function* () {
        const Planner = Agent.make("planner", { toolsets, capabilities: [Plan.make()] })
        const steps = ["a", "b"].map((flight) => ({ name: "book", arguments: { flight } }))
        yield* Effect.gen(function* () {
          const run = yield* Planner.handle("Book")
          yield* Planner.decide(run.approvals[0].id, { approve: true })
          yield* Planner.resume(run.runId)
        }).pipe(calling(...steps, { name: "apply_plan" }))
        expect([yield* about("flight:A"), yield* about("flight:B")]).toEqual([
          [`book ok A ${lastId - 1}`],
          [`book ok B ${lastId}`]
        ])
      }).pipe(asAda)
    )

    it.effect("a search reads the subject's index, however long the log is", () =>
      Effect.gen(function* () {
        const [sql, { tenantId }] = [yield* SqlClient, yield* Principal]
        yield* Book.dispatch({ flight: "rare" })
        yield* sql`
          insert into spec_agents_audit (id, tenant_id, owner_id, transport, name, outcome, body, created_at, subject_keys)
          select 'filler' || n, ${tenantId}, 'ada', 'http', 'book', 'ok', '{}', n, array['other' || n]
          from generate_series(1, 5000) n`
        yield* sql`analyze spec_agents_audit`
        const scans = sql`select pg_stat_get_xact_numscans('spec_agents_audit_subject'::regclass)::int as scans`
        const [[before], found, [after]] = yield* sql.withTransaction(Effect.all([scans, about("flight:RARE"), scans]))
        expect([found.length, after.scans > before.scans]).toEqual([1, true])
      }).pipe(asAda)
    )
  })
})

it("a subject needs a plain type and an id", () => {
  expect(() =>
    declare("book")
      .subject("a:b", () => 1)
      .service(book)
  ).toThrow(/type must be a name/)
  expect(() => declare("book").subject("seat", "id").service(book)).toThrow(/has no id/)
})

import { describe, expect, layer } from "@effect/vitest"
import { Cause, Deferred, Effect, Exit, Fiber, Layer, Option, Schema, Context } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import {
  type AnySpec,
  Async,
  CallContext,
  completeIntent,
  Conflict,
  CursorKey,
  dispatch,
  FieldMarking,
  type IntentState,
  Mount,
  Paging,
  Permission,
  Principal,
  RowSecurity,
  SelectorSpec,
  ServiceSpec,
  SpecRegistry,
  Transactor
} from "effect-spec-agents"
import { Agent, type Capability } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
import { SpecToolset } from "effect-spec-agents/tools"
import { dispatcherOf, type KeptChange, rolledBack } from "#kernel"
import { databases } from "../../store/test/databases.ts"
import { description, hosted } from "./fixtures.ts"

// One multi-tenant app on each database, under a role that has no rights on the store's tables.

const tables = Layer.effectDiscard(
  SqlClient.use((sql) =>
    Effect.forEach(
      [
        "do $$ begin create role spec_tenant; exception when duplicate_object or unique_violation then null; end $$",
        `create table notes (id serial primary key, tenant text default current_setting('app.tenant'), body text,
          at timestamptz default clock_timestamp())`,
        "alter table notes enable row level security",
        "create policy own on notes using (tenant = current_setting('app.tenant', true))",
        "create table refunds (key text primary key, cents integer, state text default 'pending')",
        "grant all on notes, notes_id_seq, refunds to spec_tenant"
      ],
      (statement) => sql.unsafe(statement)
    )
  )
)

class Area extends Context.Service<Area, string>()("Area") {}

const security = RowSecurity.layer(({ principal }) =>
  Effect.gen(function* () {
    const [sql, area] = [yield* SqlClient, yield* Effect.serviceOption(Area)]
    yield* sql`select set_config('app.tenant', ${Option.getOrElse(area, () => principal.tenantId ?? "")}, true)`
    yield* sql`set local role spec_tenant`
  })
)

const as = (tenantId: string, more: object = {}) => Effect.provideService(Principal, { id: "u1", tenantId, ...more })
const endOf = (exit: Exit.Exit<unknown, unknown>) => (Exit.isFailure(exit) ? Cause.pretty(exit.cause) : "succeeded")
const inTenant = SqlClient.use(
  (sql) => sql<{ at: string }>`select current_user || ':' || current_setting('app.tenant', true) as at`
).pipe(Effect.map(([row]) => row!.at))
const InOwnTenant = Permission.make(({ principal }) =>
  Effect.map(inTenant, (at) => at === `spec_tenant:${principal.tenantId}`)
)
const IsBoss = Permission.make(({ principal }) => principal.boss === true)

interface Note {
  readonly id: number
  readonly body: string | null
  readonly tenant: string
}
const NoteOut = Schema.Struct({
  id: Schema.Int,
  body: Schema.NullOr(Schema.String),
  tenant: FieldMarking.visibleTo(IsBoss)(Schema.String)
})
const first = <A>(rows: ReadonlyArray<A>) => rows[0]!
const lock = ({ id }: { id: number }) =>
  SqlClient.use((sql) => Effect.map(sql<Note>`select * from notes where id = ${id} for update`, first))
const bodies = (tenant: string) =>
  SqlClient.use((sql) =>
    Effect.map(sql<Note>`select * from notes where tenant = ${tenant} order by id`, (rows) =>
      rows.map(({ body }) => body)
    )
  )

class Add extends ServiceSpec<Add>()("add", {
  description,
  reads: { body: Schema.NullOr(Schema.String) },
  presenter: NoteOut
})
  .permissions(InOwnTenant)
  .preview({ ignore: ["id"] })
  .service(({ args }) =>
    Async.use({ sql: SqlClient }, async ({ sql }, { run }) =>
      first(await run(sql<Note>`insert into notes (body) values (${args.body}) returning *`))
    )
  ) {}

class Shout extends ServiceSpec<Shout>()("shout", { description, reads: { id: Schema.Int }, bulk: true })
  .instance(lock)
  .permissions(InOwnTenant)
  .preview({ presenter: NoteOut, ignore: ["id"] })
  .service(({ args }) => SqlClient.use((sql) => sql`update notes set body = body || '!' where id = ${args.id}`)) {}

class Remove extends ServiceSpec<Remove>()("remove", { description, reads: { id: Schema.Int } })
  .instance(lock)
  .permissions(InOwnTenant)
  .approval({ by: Permission.allOf(InOwnTenant, IsBoss) })
  .preview({ presenter: NoteOut, ignore: ["id"] })
  .service(({ args }) => SqlClient.use((sql) => sql`delete from notes where id = ${args.id}`)) {}

class List extends SelectorSpec<List>()("list", {
  kind: "list",
  paging: "cursor",
  description,
  filters: { body: Schema.String },
  sorts: ["body", "at"],
  presenter: NoteOut
})
  .selector(({ body }) =>
    SqlClient.useSync((sql) => Paging.cursorFromSql(sql<Note>`select * from notes`, { key: "id", filters: { body } }))
  )
  .permissions(Permission.SignedIn) {}

class Declined extends Schema.TaggedError<Declined>()("Declined", {}) {}

/** A provider that pays each key once. `faults` are what its next calls do after paying. */
const provider = { paid: new Map<string, number>(), calls: 0, faults: [] as Array<Effect.Effect<void>>, deadlocks: 0 }
const RefundOut = Schema.Struct({ cents: Schema.Int, state: Schema.String })
const conclude = (key: string, state: IntentState) =>
  SqlClient.use((sql) => sql`update refunds set state = ${state} where key = ${key}`)

class Refund extends ServiceSpec<Refund>()("refund", {
  description,
  reads: { cents: Schema.Int },
  errors: [Declined],
  presenter: RefundOut
})
  .permissions(InOwnTenant)
  .outside({
    intent: ({ args, call }) =>
      SqlClient.use((sql) => sql`insert into refunds (key, cents) values (${call.idempotencyKey}, ${args.cents})`),
    find: (key) =>
      SqlClient.use((sql) =>
        Effect.map(
          sql<{ key: string; cents: number; state: IntentState }>`select * from refunds where key = ${key} for update`,
          first
        )
      ),
    state: ({ state }) => state,
    call: Effect.fnUntraced(function* ({ cents }, { call }) {
      expect(yield* Effect.serviceOption((yield* SqlClient).transactionService)).toEqual(Option.none())
      provider.calls++
      if (cents < 0) return yield* new Declined()
      provider.paid.set(call.idempotencyKey, cents)
      yield* provider.faults.shift() ?? Effect.void
    }),
    settle: ({ key }) =>
      provider.deadlocks-- > 0
        ? SqlClient.use((sql) => sql.unsafe("do $$ begin raise exception 'raised' using errcode = '40P01'; end $$"))
        : conclude(key, "settled"),
    refused: ({ key }) => conclude(key, "refused")
  }) {}

const lost = Effect.die(new Error("The connection was reset."))
const expecting = (faults: Array<Effect.Effect<void>>, deadlocks = 0) =>
  SqlClient.use((sql) => {
    Object.assign(provider, { paid: new Map(), calls: 0, faults, deadlocks })
    return sql`delete from refunds`
  })
const refunds = SqlClient.use((sql) =>
  Effect.map(sql<{ state: string }>`select state from refunds`, (rows) => rows.map(({ state }) => state))
)
const records = (tenant: string) =>
  SqlClient.use((sql) => sql`select from spec_agents_audit where tenant_id = ${tenant}`).pipe(
    Effect.map((rows) => rows.length)
  )

const registry = SpecRegistry.make(Add, Shout, Remove, List, Refund)
const served = Mount.make(registry, "http")
const rehearse = (spec: AnySpec, raw: unknown) => Effect.flatMap(dispatcherOf(spec), (it) => it.rehearse(raw, {}))
const once = (spec: AnySpec) => Effect.provide(dispatch(spec, {}), spec.layer as Layer.Layer<unknown>)

describe.each(databases)("$name", (database) => {
  const app = registry.layer.pipe(
    Layer.provideMerge([security, tables, CursorKey.layerRandom]),
    Layer.provideMerge(database.layer)
  )

  layer(app, { excludeTestServices: true, timeout: "60 seconds" })((it) => {
    it.effect("checks, writes and selectors see their tenant alone, and the store still keeps keys and records", () =>
      Effect.gen(function* () {
        const mount = yield* served
        const add = (tenant: string) => as(tenant)(mount.call("add", { body: tenant }, { idempotencyKey: "k" }))
        yield* Effect.all([add("a"), add("b"), add("a")], { concurrency: "unbounded" })
        expect((yield* as("a")(List.dispatch())).items).toMatchObject([{ body: "a" }])
        expect((yield* as("a")(Effect.provideService(List.dispatch(), Area, "b"))).items).toMatchObject([{ body: "b" }])
        expect(yield* records("b")).toBe(1)
        expect(
          yield* as("a", { boss: true })(Effect.flatMap(dispatcherOf(Remove), ({ mayApprove }) => mayApprove))
        ).toBe(true)
        expect(yield* inTenant).not.toContain("spec_tenant")
      })
    )

    it.effect("a nested dispatch has its own tenant, and gives the outer one back", () =>
      Effect.gen(function* () {
        const Outer = ServiceSpec<unknown>()("outer", { description, presenter: Schema.Struct({ at: Schema.String }) })
          .permissions(InOwnTenant)
          .service(() =>
            Effect.andThen(
              as("inner")(Add.dispatch({ body: "x" })),
              Effect.map(inTenant, (at) => ({ at }))
            )
          )
        expect(yield* as("outer")(once(Outer))).toEqual({ at: "spec_tenant:outer" })
        expect(yield* bodies("inner")).toEqual(["x"])
        const own = (yield* SqlClient).withTransaction(Effect.andThen(as("inner")(List.dispatch()), inTenant))
        expect(yield* own).not.toContain("spec_tenant")
      })
    )

    it.effect("rehearsals build on one another, pass the gate, and leave nothing", () =>
      Effect.gen(function* () {
        const { id } = yield* Add.dispatch({ body: "hi" })
        yield* expecting([])
        const steps = yield* rolledBack(
          "together",
          yield* Transactor,
          Effect.all([
            rehearse(Add, { body: "new" }),
            rehearse(Shout, { items: [{ id }, { id }] }),
            rehearse(Remove, { id }),
            rehearse(Refund, { cents: 5 })
          ])
        )
        const forBoss = yield* as("r", { boss: true })((yield* dispatcherOf(Add)).unseal(steps[0].changes[0]!.sealed))
        expect([[forBoss], ...steps.slice(1).map(({ changes }) => changes.map(({ own }) => own))]).toEqual([
          [{ before: null, after: { body: "new", tenant: "r" } }],
          [
            { before: { body: "hi" }, after: { body: "hi!" } },
            { before: { body: "hi!" }, after: { body: "hi!!" } }
          ],
          [{ before: { body: "hi!!" }, after: null }],
          []
        ])
        expect(steps[2].request.needs).toBe("approver")
        expect([yield* bodies("r"), yield* records("r"), yield* refunds, provider.calls]).toEqual([["hi"], 1, [], 0])
        expect(endOf(yield* Effect.exit(rehearse(List, {})))).toContain("could not roll it back")
      }).pipe(as("r"))
    )

    it.effect("a host can refuse a write that differs from its rehearsal", () =>
      Effect.gen(function* () {
        const args = { items: [{ id: (yield* Add.dispatch({ body: "hi" })).id }] }
        const { changes } = yield* rehearse(Shout, args)
        const onChanges = (real: ReadonlyArray<KeptChange>) =>
          JSON.stringify(real) === JSON.stringify(changes) ? Effect.void : new Conflict()
        yield* hosted(Shout, args, { onChanges })
        expect(yield* Effect.flip(hosted(Shout, args, { onChanges }))).toBeInstanceOf(Conflict)
        expect(yield* bodies("p")).toEqual(["hi!"])
      }).pipe(as("p"))
    )

    it.effect("a cursor gives each row once, in any ordering, while rows are added", () =>
      Effect.gen(function* () {
        const sql = yield* SqlClient
        yield* sql`insert into notes (tenant, body) select 'c', (array['x', 'y', null])[n % 3 + 1] from generate_series(1, 9) n`
        for (const ordering of [[], ["body"], ["-body", "at"], ["-at"]] as const) {
          const all = (yield* List.dispatch({ ordering })).items.map(({ id }) => id)
          const seen: Array<number> = []
          for (let cursor: string | undefined = ""; cursor !== undefined;) {
            const page: { items: ReadonlyArray<{ id: number }>; nextCursor?: string } = yield* List.dispatch({
              ordering,
              limit: 4,
              cursor
            })
            if (cursor === "") yield* Add.dispatch({ body: "a" })
            seen.push(...page.items.map(({ id }) => id))
            cursor = page.nextCursor
          }
          expect(seen.filter((id) => all.includes(id))).toEqual(all)
        }
      }).pipe(as("c"))
    )

    it.effect("a cursor opens only for its own caller, filters and ordering", () =>
      Effect.gen(function* () {
        for (const body of ["secret", "secret"]) yield* Add.dispatch({ body })
        const cursor = (yield* List.dispatch({ limit: 1, ordering: ["body"] })).nextCursor!
        expect(Buffer.from(cursor, "base64url").toString()).not.toContain("secret")
        for (const call of [
          List.dispatch({ cursor }),
          List.dispatch({ cursor, ordering: ["body"], body: "x" }),
          List.dispatch({ cursor: cursor.slice(4), ordering: ["body"] }),
          as("other")(List.dispatch({ cursor, ordering: ["body"] }))
        ]) {
          expect(yield* Effect.flip(call)).toMatchObject({ issues: [{ path: ["cursor"] }] })
        }
      }).pipe(as("d"))
    )

    it.effect("a Promise that outlives its interrupted dispatch writes nothing", () =>
      Effect.gen(function* () {
        const [begun, late] = [yield* Deferred.make<void>(), yield* Deferred.make<() => Promise<unknown>>()]
        const Slow = ServiceSpec<unknown>()("slow", { description })
          .permissions(InOwnTenant)
          .service(() =>
            Async.use({ sql: SqlClient }, async ({ sql }, { run, signal }) => {
              const write = () => run(sql`insert into notes (tenant, body) values ('s', 'late')`)
              await write()
              signal.addEventListener("abort", () => Deferred.doneUnsafe(late, Effect.succeed(write)))
              await run(Effect.andThen(Deferred.succeed(begun, undefined), Effect.never))
            })
          )
        const fiber = yield* Effect.forkChild(once(Slow))
        yield* Effect.andThen(Deferred.await(begun), Fiber.interrupt(fiber))
        yield* Effect.flip(Effect.tryPromise(yield* Deferred.await(late)))
        expect(yield* bodies("s")).toEqual([])
      }).pipe(as("s"))
    )

    it.effect("a deadlock while settling does not repeat the outside call", () =>
      Effect.gen(function* () {
        yield* expecting([], 1)
        expect(yield* Refund.dispatch({ cents: 5 })).toEqual({ cents: 5, state: "settled" })
        expect(provider.calls).toBe(1)
      }).pipe(as("o"))
    )

    it.effect("a repeat under the same key completes a call that was broken off, directly and on a mount", () =>
      Effect.gen(function* () {
        const direct = Effect.provide(Refund.dispatch({ cents: 5 }), CallContext.layer({ idempotencyKey: "k" }))
        const mounted = (yield* served).call("refund", { cents: 5 }, { idempotencyKey: "k" })
        const calls: ReadonlyArray<Effect.Effect<unknown, unknown, Effect.Services<typeof direct>>> = [direct, mounted]
        for (const call of calls) {
          yield* expecting([lost, lost])
          for (const _ of [1, 2]) expect(JSON.stringify(yield* Effect.flip(call))).toContain("outcome_unknown")
          expect(yield* refunds).toEqual(["pending"])
          for (const _ of [1, 2]) expect(yield* call).toEqual({ cents: 5, state: "settled" })
          expect([provider.paid.size, provider.calls, yield* refunds]).toEqual([1, 3, ["settled"]])
        }
      }).pipe(as("o"))
    )

    it.effect("a definite refusal ends the intent, and a job completes one whose caller is gone", () =>
      Effect.gen(function* () {
        yield* expecting([])
        expect(yield* Effect.flip(Refund.dispatch({ cents: -1 }))).toBeInstanceOf(Declined)
        expect(yield* refunds).toEqual(["refused"])
        yield* expecting([lost])
        yield* Effect.flip(Refund.dispatch({ cents: 5 }))
        yield* completeIntent(Refund, [...provider.paid.keys()][0]!)
        expect([provider.paid.size, yield* refunds]).toEqual([1, ["settled"]])
      }).pipe(as("o"))
    )

    it.effect("an outside call is refused inside a transaction", () =>
      Effect.gen(function* () {
        yield* expecting([])
        const exit = yield* Effect.exit((yield* SqlClient).withTransaction(Refund.dispatch({ cents: 5 })))
        expect([endOf(exit), provider.calls]).toEqual([expect.stringContaining("after the open one has ended"), 0])
      }).pipe(as("o"))
    )

    const refunder = (...capabilities: ReadonlyArray<Capability.Capability>) =>
      Agent.make("refunder", {
        toolsets: [SpecToolset.make({ refund: Refund, list: List })],
        approvalHandler: () => Effect.succeed({ approve: true }),
        capabilities
      })
    const inRun = Effect.provide([
      layerPrincipal({ id: "u1", tenantId: "o" }),
      scriptedModel(
        (_, turn) =>
          [{ calls: [{ name: "list" }] }, { calls: [{ name: "refund", arguments: { cents: 5 } }] }, "Done."][turn % 3]!
      ).layer
    ])

    it.effect("in a run, a wrapper's retry completes an approved call with one intent and one approval", () =>
      Effect.gen(function* () {
        yield* expecting([lost])
        const agent = refunder({ wrapToolCall: (next) => Effect.retry(next, { times: 1 }) })
        expect(yield* agent.handle("Refund.")).toMatchObject({ status: "completed" })
        expect([provider.paid.size, provider.calls, yield* refunds]).toEqual([1, 2, ["settled"]])
      }).pipe(inRun)
    )

    it.effect("a run that lost its worker during the outside call completes it when resumed", () =>
      Effect.gen(function* () {
        const [sql, agent] = [yield* SqlClient, refunder()]
        // The worker stands still in the call for good, and its lease runs out.
        const calling = yield* Deferred.make<void>()
        yield* expecting([Effect.andThen(Deferred.succeed(calling, undefined), Effect.never)])
        const worker = yield* Effect.forkChild(agent.handle("Refund."))
        yield* Deferred.await(calling)
        const [run] = yield* sql<{
          id: string
        }>`update spec_agents_runs set lease_until = 0 where status = 'running' returning id`
        const elsewhere = Layer.fresh(Store.layerSql())
        expect(yield* Effect.provide(agent.resume(run!.id), elsewhere)).toMatchObject({ status: "completed" })
        expect([provider.paid.size, provider.calls, yield* refunds]).toEqual([1, 2, ["settled"]])
        yield* Fiber.interrupt(worker)
      }).pipe(inRun)
    )
  })
})

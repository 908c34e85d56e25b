import { mkdtempSync, readdirSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, describe, expect, layer } from "@effect/vitest"
import { Array, Clock, Effect, Layer, Record, Stream, Struct } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { TestClock } from "effect/testing"
import { AgentStore, Attachments, Blobs } from "effect-spec-agents/agent"
import { Maintenance, Store } from "effect-spec-agents/store"
import { type Approval, currentOwner, type RunChange } from "#agent"
import { migrations } from "../src/internal/tables/migrations.ts"
import { databases } from "./databases.ts"
import { makeSqlRepository } from "../../workflows/src/internal/sqlRepository.ts"
import {
  all,
  approval,
  as,
  begin,
  event,
  forever,
  message,
  minute,
  outcome,
  routine,
  says,
  started,
  state,
  step
} from "./fixtures.ts"

const ada = { id: 'ada"\0', tenantId: "acme" }
const others = [{ ...ada, id: "grace" }, { ...ada, tenantId: "other" }, { id: ada.id }]
const text = '\ufeffa\0"\ud800'

/** Puts a row of the principal's into every table. A new table needs one here, or the tests below fail. */
const fill = Effect.gen(function* () {
  const { attachments, audit, conversations, keys, notes, outbox, routines, runs, spend } = yield* AgentStore
  const [owner, id] = [yield* currentOwner, crypto.randomUUID()]
  yield* outbox.subscribe("hook", ["run.ended"], forever)
  const file = yield* Attachments.upload({ name: text, content: "Hello" })
  yield* conversations.create({ id: "chat", agent: "desk", metadata: { text } })
  const { run } = yield* attachments.attach("chat", [file.id], begin())
  const change = {
    message: message(2),
    step: step(1),
    started: "call",
    approvals: [approval(id, { status: "used" })],
    events: [event(1)]
  }
  yield* runs.commit(run, {
    ...change,
    state: { ...state("failed"), cause: "Account org-1 is out of credit" },
    leaseUntil: 0
  })
  yield* keys.claim({ key: "k", fingerprint: "f", answer: { text }, leaseUntil: 0, expiresAt: forever })
  yield* notes.write({ agent: "desk", name: "diet", text })
  yield* routines.save(routine(text, { id }), 1)
  const attempt = { transport: "http", name: "pay", arguments: { text }, outcome: "ok", durationMillis: 1 } as const
  yield* audit.append({ ...attempt, id, owner, createdAt: 1 })
  const call = { ...step(1), id, runId: "run", agent: "desk", step: 2, status: "reserved", usd: null } as const
  yield* spend.reserve(call, [{ account: { id: JSON.stringify([id]), owner }, amount: 1, limit: 9 }])
  const { begin: beginPass, create, put } = yield* makeSqlRepository
  yield* create({ id, owner, workflow: "w", args: { text }, createdAt: 1 })
  yield* put(id, 0, { id: "step", status: "completed", value: text })
  yield* beginPass(id)
  yield* SqlClient.use((sql) => sql`update spec_agents_workflow_leases set lease_until = 0`)
})

/** Those of the tables that hold owners' records. */
const rows = Maintenance.use(({ status }) =>
  Effect.map(status, ({ rows }) => Struct.omit(rows, ["migrations", "offers", "destinations"]))
)
const exported = (owner) => Maintenance.use(({ exportOwner }) => Stream.runCollect(exportOwner(owner)))
const emptied = SqlClient.use((sql) => Effect.andThen(sql`drop schema public cascade`, sql`create schema public`))
const onNewStore = (test, options?: Store.Options) => () =>
  Effect.andThen(emptied, Effect.provide(Effect.gen(test), Layer.fresh(Store.layerSql(options))))

describe.each(databases)("$name", (database) => {
  const folder = mkdtempSync(join(tmpdir(), "blobs-"))
  afterAll(() => rmSync(folder, { recursive: true }))

  layer(database.client)((it) => {
    it.effect(
      "export and erase reach an owner's rows in every table, and nobody else's",
      onNewStore(function* () {
        const { eraseOwner } = yield* Maintenance
        for (const other of others) yield* as(other)(fill)
        const [without, theirs] = [yield* rows, yield* Effect.forEach(others, exported)]
        yield* as(ada)(fill)
        const added = Record.map(yield* rows, (count, table) => count - without[table])
        expect(Object.keys(Record.filter(added, (count) => count === 0)), "tables that `fill` forgets").toEqual([])

        const mine = yield* exported(ada)
        const byTable = Record.map(
          Array.groupBy(mine, ({ table }) => table),
          Array.map(({ row }) => row)
        )
        expect(Record.map(byTable, Array.length)).toEqual(Record.remove(added, "blobs"))
        expect(byTable).toMatchObject({
          conversations: [{ owner_id: ada.id, metadata: { text } }],
          notes: [{ content: text }],
          routines: [{ name: text, body: { task: { prompt: "Hello" } } }],
          notifications: [{ body: { type: "run.ended", data: { ownerId: ada.id } } }],
          attachments: [{ body: { name: text }, blob_id: byTable.contents[0].blob_id }],
          contents: [{ base64: btoa("Hello") }],
          audit: [{ body: { arguments: { text } } }]
        })
        expect(JSON.stringify(mine)).not.toContain("org-1")

        const counted = yield* eraseOwner(ada, { dryRun: true })
        expect(yield* exported(ada)).toEqual(mine)
        expect(yield* eraseOwner(ada)).toEqual(counted)
        expect(yield* rows).toEqual(without)
        expect(yield* Effect.forEach(others, exported)).toEqual(theirs)
      })
    )

    it.effect(
      "erase takes the owner's files from a folder, and waits for no run under way",
      onNewStore(
        function* () {
          const { eraseOwner } = yield* Maintenance
          const files = () => readdirSync(folder, { recursive: true }).filter(({ length }) => length > 2)
          for (const owner of [ada, others[0]]) yield* as(owner)(fill)
          const { runs } = yield* as(ada)(started("live", "live"))
          expect([yield* outcome(eraseOwner(ada)), files().length]).toEqual(["Conflict", 2])
          yield* as(ada)(runs.cancel("live"))
          expect([yield* outcome(eraseOwner(ada)), files().length]).toEqual(["ok", 1])
          expect(yield* outcome(eraseOwner({ id: "", tenantId: "acme" }))).toBe("ServiceValidationError")
        },
        { blobs: Blobs.folder(folder) }
      )
    )

    it.effect(
      "export gives each row once past the end of a batch",
      onNewStore(function* () {
        const sql = yield* SqlClient
        yield* sql`
          with made as (
            insert into spec_agents_conversations (tenant_id, owner_id, id, agent, metadata, created_at, updated_at)
            select '', 'ada', n::text, 'desk', '{}', 0, 0 from generate_series(1, 200) n returning key)
          insert into spec_agents_messages (conversation_key, seq, run_id, body, created_at)
          select key, seq, 'run', '{}', 0 from made, generate_series(1, 7) seq`
        const lines = (yield* exported({ id: "ada" })).map((line) => JSON.stringify(line))
        expect([lines.length, new Set(lines).size]).toEqual([1600, 1600])
      })
    )

    it.effect(
      "pruning deletes only what is old and not in use, in batches",
      onNewStore(function* () {
        const [{ pruneAttachments, pruneRuns, purgeMemory }, store] = [yield* Maintenance, yield* AgentStore]
        const upload = (content: string) => as(ada)(Attachments.upload({ name: content, content }))
        yield* as(ada)(fill)
        yield* as(others[0])(fill)
        yield* Effect.forEach(["Hello", "b", "c", "d", "twin"], upload)
        const { commit } = yield* as(ada)(started("paused", "paused"))
        yield* as(ada)(commit({ state: state("awaiting_approval") }))
        yield* TestClock.adjust("2 days")
        const twin = yield* upload("twin")
        yield* as(ada)(Effect.andThen(started("new", "new"), store.runs.cancel("new")))
        yield* as(ada)(store.notes.write({ agent: "other", name: "new", text }))

        const seen = []
        const onProgress = ({ table, done, total }) => Effect.sync(() => seen.push(`${table} ${done}/${total}`))
        for (const dryRun of [true, false]) {
          const options = { olderThan: "1 day", dryRun, batchSize: 2, onProgress } as const
          expect(yield* pruneAttachments(options)).toEqual({ attachments: 5, contents: 3 })
          expect(yield* pruneRuns(options)).toEqual({ runs: 2 })
          expect(yield* purgeMemory({ ...options, owner: ada })).toEqual({ notes: 1 })
        }
        expect(seen.slice(0, 4)).toEqual(["attachments 2/5", "attachments 4/5", "attachments 5/5", "contents 2/3"])
        expect(yield* rows).toMatchObject({ attachments: 3, blobs: 3, runs: 2, steps: 0, messages: 6, audit: 2 })
        expect((yield* as(ada)(Attachments.read(twin.id))).bytes).toHaveLength(4)
        expect(yield* as(ada)(all(store.conversations.messages("chat")))).toHaveLength(2)
        expect(yield* purgeMemory({ agent: "other" })).toEqual({ notes: 1 })
        expect(yield* purgeMemory({})).toEqual({ notes: 1 })
      })
    )

    it.effect(
      "pruning takes the old notifications that are dead or have no destination, and leaves those on their way",
      onNewStore(function* () {
        const [{ pruneRuns }, { outbox }] = [yield* Maintenance, yield* AgentStore]
        const add = outbox.add({ type: "budget.reached", data: { ownerId: "ada", budget: "daily" } })
        const kill = Effect.flatMap(outbox.take("dead", 1, 0), ([taken]) => outbox.failed(taken, "No", undefined))
        for (const name of ["dead", "waiting"]) yield* outbox.subscribe(name, ["budget.reached"], forever)
        yield* outbox.subscribe("removed", ["budget.reached"], (yield* Clock.currentTimeMillis) + minute)
        yield* Effect.all([add, kill, TestClock.adjust("2 days"), add, kill])
        expect(yield* pruneRuns({ olderThan: "1 day" })).toEqual({ runs: 0, notifications: 2 })
        const left = yield* as({ id: "ada" })(all(outbox.list({})))
        expect(left.map(({ destination }) => destination).sort()).toEqual(["dead", "waiting", "waiting"])
      })
    )

    it.effect(
      "pruning takes the routines whose creator has long been gone, and leaves those that their creator paused",
      onNewStore(function* () {
        const [{ pruneRuns }, { routines }] = [yield* Maintenance, yield* AgentStore]
        const at = yield* Clock.currentTimeMillis
        yield* Effect.gen(function* () {
          for (const id of ["active", "back", "gone", "paused"]) {
            yield* routines.save(routine(id, { id, nextAt: at }), 9)
            yield* routines.fired(
              id,
              { at, outcome: "failed" },
              ["back", "gone"].includes(id) ? undefined : forever,
              []
            )
          }
          yield* Effect.all([routines.setNext("back", forever), routines.setNext("paused", undefined)])
          expect(yield* pruneRuns({ olderThan: "1 day" })).toEqual({ runs: 0 })
          yield* TestClock.adjust("2 days")
          expect(yield* pruneRuns({ olderThan: "1 day" })).toEqual({ runs: 0, routines: 1 })
          expect((yield* routines.all).map(({ id }) => id)).toEqual(["active", "back", "paused"])
        }).pipe(as(ada))
      })
    )

    it.effect(
      "pruning takes the runs that nobody has come back to, and leaves those that can still go on",
      onNewStore(function* () {
        const [{ pruneRuns }, { audit, runs }, sql] = [yield* Maintenance, yield* AgentStore, yield* SqlClient]
        const now = yield* Clock.currentTimeMillis
        const [paused, lapsing] = [state("awaiting_approval"), { expiresAt: now + minute }]
        const stop = (id: string, change: RunChange) => Effect.tap(started(id, id), ({ commit }) => commit(change))
        const stopAbove = Effect.fnUntraced(function* (id: string, below: Approval) {
          const { commit, run } = yield* started(id, id)
          yield* runs.branch(run, { id: `${id} sub`, agent: "desk" })
          yield* runs.commit((yield* begin(`${id} sub`, `${id} sub`)).run, { state: paused, approvals: [below] })
          yield* commit({ state: paused })
        })
        const left = Effect.map(sql`select id from spec_agents_runs order by key`, (rows) => rows.map(({ id }) => id))

        yield* Effect.gen(function* () {
          yield* stop("limit", { state: state("step_limit") })
          yield* stop("lapsed", { state: paused, approvals: [approval("a", lapsing)] })
          yield* stopAbove("lapsed below", approval("b", lapsing))
          yield* stop("waits", { state: paused, approvals: [approval("c", lapsing), approval("d")] })
          yield* stopAbove("waits below", approval("e"))
          yield* stop("resumed", { state: state("step_limit"), step: { ...step(1), createdAt: forever } })
          yield* stop("handed over", { leaseUntil: 0 })
          yield* TestClock.adjust("1 day")

          for (const dryRun of [true, false])
            expect((yield* pruneRuns({ olderThan: 0, dryRun })).runs).toBeGreaterThanOrEqual(3)
          const stays = ["waits", "waits below", "waits below sub", "resumed"]
          expect(yield* left).toEqual([...stays, "handed over"])
          expect((yield* all(audit.list({}))).map(({ approvalId }) => approvalId).sort()).toEqual(["a", "b", "c"])
          yield* TestClock.adjust("7 days")
          yield* pruneRuns({ olderThan: 0 })
          expect(yield* left).toEqual(stays)
        }).pipe(as(ada))
      })
    )

    it.effect(
      "pruning leaves an ended run whose parent or workflow has yet to take its answer",
      onNewStore(function* () {
        const [{ pruneRuns }, { create, put }] = [yield* Maintenance, yield* makeSqlRepository]
        const { conversations, run, runs } = yield* as(ada)(started())
        const complete = (id: string, kind: string) =>
          runs
            .begin(
              { id, conversationId: id, agent: "desk", master: { kind, id: "run" }, leaseUntil: forever },
              says("Go")
            )
            .pipe(Effect.flatMap(({ run }) => runs.commit(run, { state: state("completed") })))
        yield* as(ada)(Effect.andThen(runs.branch(run, { id: "sub", agent: "desk" }), complete("sub", "run")))
        yield* as(ada)(
          Effect.andThen(
            conversations.create({ id: "part", agent: "desk", metadata: {} }),
            complete("part", "workflow")
          )
        )
        yield* create({ id: "execution", owner: ada, workflow: "w", args: {}, createdAt: 1 })
        yield* put("execution", 0, { id: "step", status: "running", runId: "part" })
        expect(yield* pruneRuns({ olderThan: 0 })).toEqual({ runs: 0 })
        yield* put("execution", 0, { id: "step", status: "completed", runId: "part" })
        expect(yield* pruneRuns({ olderThan: 0 })).toEqual({ runs: 1 })
      })
    )

    it.effect(
      "erase fails if the owner stored more behind it, and tells in which tenants an id has records",
      onNewStore(function* () {
        const [{ eraseOwner, tenantsOf }, { notes }] = [yield* Maintenance, yield* AgentStore]
        for (const owner of [ada, ...others]) yield* as(owner)(fill)
        expect(yield* tenantsOf(ada.id)).toEqual(["", "acme", "other"])
        const write = Effect.orDie(as(ada)(notes.write({ agent: "desk", name: "late", text })))
        const onProgress = ({ table }) => (table === "conversations" ? write : Effect.void)
        expect([yield* outcome(eraseOwner(ada, { onProgress })), yield* outcome(eraseOwner(ada))]).toEqual([
          "Conflict",
          "ok"
        ])
        expect(yield* tenantsOf(ada.id)).toEqual(["", "other"])
      })
    )

    it.effect("an app's store is reached without migrating it or starting the app", () =>
      Effect.gen(function* () {
        yield* emptied
        const app = Layer.provide(Layer.effectDiscard(Effect.die("started")), Store.layerSql({ migrate: false }))
        yield* Effect.gen(function* () {
          const { migrate, purgeMemory, status } = yield* Maintenance
          expect(yield* status).toEqual({
            migrations: migrations.map(({ id }) => expect.objectContaining({ id, state: "pending" })),
            rows: {}
          })
          expect((yield* Effect.flip(purgeMemory({}))).message).toContain("spec-agents store migrate")
          expect(yield* migrate).toMatchObject(migrations.map(({ id }) => ({ id })))
          expect(yield* migrate).toEqual([])
          yield* SqlClient.use(
            (sql) => sql`insert into spec_agents_migrations values (98, 'a', true), (99, 'b', false)`
          )
          expect((yield* status).migrations.map(({ state }) => state)).toEqual([
            ...migrations.map(() => "applied"),
            "later",
            "incompatible"
          ])
        }).pipe(Effect.provide(Maintenance.layerOf(app)))
      })
    )
  })
})

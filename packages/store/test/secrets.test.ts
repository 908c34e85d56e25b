import { readFileSync } from "node:fs"
import { describe, expect, layer } from "@effect/vitest"
import { Effect, Layer, Logger, Stream } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { TestClock } from "effect/testing"
import { Mount, Permission, Transactor } from "effect-spec-agents"
import {
  AgentStore,
  Approvers,
  DecideApproval,
  ListApprovals,
  overseeConversations,
  Runs
} from "effect-spec-agents/agent"
import { Maintenance, Store } from "effect-spec-agents/store"
import { migrations } from "../src/internal/tables/migrations.ts"
import { runMigrations } from "../src/internal/tables/migrator.ts"
import { databases } from "./databases.ts"
import { all } from "./fixtures.ts"
import * as Bank from "./released/bank.ts"
import { as, card, doing, issue, Planner, Teller } from "./released/bank.ts"

const dump = readFileSync(new URL("released/bank.sql", import.meta.url), "utf8")
const recordedAt = Number(/\b1\d{12}\b/.exec(dump)![0])

const restore = SqlClient.use((sql) =>
  Effect.andThen(
    runMigrations(sql, migrations.slice(0, 1), { migrate: true }),
    sql.unsafe(`do $do$ begin execute $dump$${dump}$dump$; end $do$`)
  )
)

/** The same calls as in the dump. */
const askAfresh = Effect.gen(function* () {
  yield* Teller.handle(doing(issue("owner", 10)))
  yield* Teller.handle(doing(issue("staff", 200)))
  yield* Planner.handle(doing(issue("first", 300), issue("second", 1), { name: "apply_plan" }))
  yield* Effect.flip((yield* Mount.make(Bank.specs, "http")).call("issue", card("outside", 400)))
  const { approvals } = yield* as("lin")(Teller.handle(doing(issue("edited", 10))))
  yield* as("lin")(Teller.decide(approvals[0]!.id, { approve: true, arguments: card("edited", 20) }))
  const note = { text: "NOTE", name: "seat" }
  yield* as("lin")(Teller.handle(doing({ name: "memory_write", arguments: note })))
}).pipe(Effect.scoped, as("ada"))

const masked = (holder: string, cap: number) => ({ holder, cap, pin: "[secret]", token: "[secret]" })
const issued = (holder: string) =>
  SqlClient.use((sql) => sql`select cap, pin, token from cards where holder = ${holder}`)
const whole = (holder: string, cap: number) => [{ cap, pin: `SECRET-${holder}`, token: "SECRET-token" }]
const inbox = (id: string) => Effect.map(as(id)(ListApprovals.dispatch({})), ({ items }) => items)

const { ListConversations, ListMessages } = overseeConversations([Teller, Planner], {
  permission: Permission.SignedIn,
  results: ["issue"]
})

/** Every message, as an overseer gets it. */
const overseen = Effect.gen(function* () {
  const { items } = yield* ListConversations.dispatch({})
  return JSON.stringify(yield* Effect.forEach(items, ({ ownerId, id }) => ListMessages.dispatch({ ownerId, id })))
}).pipe(as("sam"), Effect.provide([ListConversations.layer, ListMessages.layer]))

const origins = [
  { by: "this release", before: Effect.void, after: askAfresh },
  { by: "release 0.1", before: restore, after: Effect.void }
]

describe.each(databases)("$name", (database) => {
  describe.each(origins)("secrets that $by stored", ({ before, after }) => {
    const model = Bank.makeModel()
    const table = SqlClient.use((sql) => sql.unsafe(Bank.table))
    const app = Layer.effectDiscard(after).pipe(
      Layer.provideMerge([ListApprovals.layer, DecideApproval.layer, Approvers.layer([Teller, Planner])]),
      Layer.provideMerge(Bank.layer(model)),
      Layer.provideMerge([Store.layerSql(), Transactor.layerSql]),
      Layer.provide(Layer.effectDiscard(Effect.andThen(before, table))),
      Layer.provideMerge([database.client, Logger.layer([])]),
      // First, or the pool's timers would tick through all the years between.
      Layer.provide(Layer.effectDiscard(TestClock.setTime(recordedAt + 60_000)))
    )

    layer(Layer.fresh(app))((it) => {
      const rule = (name: string, body) => it.effect(name, () => as("ada")(Effect.scoped(Effect.gen(body))))

      rule("are in nothing that an overseer reads", function* () {
        const seen = yield* overseen
        expect(seen).toMatch(/"holder":"owner".*"pin":"\[secret\]"/)
        expect(seen).not.toMatch(/SECRET|NOTE/)
      })

      rule("are in no inbox, preview, plan, run or event, where all else is shown", function* () {
        yield* Mount.make(Bank.specs, "http")
        const items = [...(yield* inbox("ada")), ...(yield* inbox("sam"))]
        const change = (holder: string, cap: number) => ({
          arguments: masked(holder, cap),
          after: { holder, cap, pin: "[secret]" }
        })
        expect(items).toMatchObject([
          { arguments: masked("owner", 10), preview: { changes: [change("owner", 10)] } },
          { preview: { changes: [change("first", 300), change("second", 1)] } },
          { arguments: masked("staff", 200), preview: { changes: [change("staff", 200)] } },
          { arguments: masked("outside", 400), preview: { changes: [change("outside", 400)] } }
        ])
        for (const { runId } of items.slice(0, 3)) {
          // A step's result is what this spec's presenter chooses to give its caller.
          const events = Stream.filter(Runs.events(runId!), ({ type }) => type !== "tool_result")
          const withoutResults = (key: string, value: unknown) => (key === "result" ? undefined : value)
          const run = JSON.stringify(yield* Runs.get(runId!), withoutResults)
          const views = run + JSON.stringify(yield* Stream.runCollect(events))
          expect([views.includes("[secret]"), views.includes("SECRET")]).toEqual([true, false])
        }
      })

      rule("outlast an edit, and are not in the decision's answer", function* () {
        const [{ id, runId, arguments: shown }] = yield* inbox("sam")
        const edit = { id, approve: true, arguments: { ...shown, cap: 50 } }
        const answer = yield* as("sam")(DecideApproval.dispatch(edit))
        expect([answer.arguments, JSON.stringify(answer).includes("SECRET")]).toEqual([masked("staff", 50), false])
        // The changed call has a new preview for its owner to see.
        const [again] = (yield* Teller.resume(runId!)).approvals
        yield* Effect.andThen(Teller.decide(again!.id, { approve: true }), Teller.resume(runId!))
        expect(yield* issued("staff")).toEqual(whole("staff", 50))
      })

      rule("outlast an edit outside a run", function* () {
        const mount = yield* Mount.make(Bank.specs, "http")
        const { id } = (yield* inbox("sam")).find(({ runId }) => runId === undefined)!
        const edit = { id, approve: true, arguments: { holder: "outside", cap: 150 } }
        expect((yield* as("sam")(DecideApproval.dispatch(edit))).arguments).toEqual(masked("outside", 150))
        const { decision } = yield* (yield* AgentStore).approvals.get(id)
        expect(decision!.arguments).toEqual({ ...card("outside", 150), token: "SECRET-token" })
        expect(JSON.stringify(yield* Effect.flip(mount.call("issue", card("outside", 400))))).not.toContain("SECRET")
      })

      rule("are applied with a plan, whose two approvals are both used", function* () {
        const { id, runId } = (yield* inbox("ada")).find(({ tool }) => tool === "apply_plan")!
        yield* Planner.decide(id, { approve: true })
        const [next] = (yield* Planner.resume(runId!)).approvals
        expect(JSON.stringify(next)).not.toContain("SECRET")
        yield* as("sam")(Planner.decide(next!.id, { approve: true }))
        yield* Planner.resume(runId!)
        expect([yield* issued("first"), yield* issued("second")]).toEqual([whole("first", 300), whole("second", 1)])
        const { approvals, audit } = yield* AgentStore
        expect((yield* approvals.ofRun(runId!)).map(({ status }) => status)).toEqual(["used", "used"])
        expect(yield* all(audit.list({ runId, outcome: "withdrawn" }))).toEqual([])
      })

      rule("are not in what the model is told of an earlier edit", function* () {
        const sql = yield* SqlClient
        const [{ id }] = yield* sql`select id from spec_agents_runs where owner_id = 'lin' order by key limit 1`
        const [again] = (yield* as("lin")(Teller.resume(id))).approvals
        yield* as("lin")(Effect.andThen(Teller.decide(again!.id, { approve: true }), Teller.resume(id)))
        expect(yield* issued("edited")).toEqual(whole("edited", 20))
        const [note] = /The approver changed.*?}/.exec(JSON.stringify(model.requests.at(-1)!.messages))!
        expect([note.includes("20"), note.includes("SECRET")]).toEqual([true, false])
      })

      rule("include a note's text, which leaves the audit log even if an older process adds it later", function* () {
        const [sql, { audit, notes }] = [yield* SqlClient, yield* AgentStore]
        const logged = Effect.map(all(audit.list({ name: "memory_write" })), (all) => all.map((it) => it.arguments))
        const clean = [{ name: "seat", text: "[secret]" }]
        expect(yield* logged).toEqual(clean)
        const body = JSON.stringify({ arguments: { name: "seat", text: 'NOTE\0"text":"\\' }, durationMillis: 1 })
        for (const erase of [as("lin")(notes.erase({})), (yield* Maintenance).purgeMemory({})]) {
          yield* sql`update spec_agents_audit set body = ${body} where name = 'memory_write'`
          yield* erase
          expect(yield* logged).toEqual(clean)
        }
      })

      rule("include the text of a note that was refused, however it was sent", function* () {
        const [sql, { audit }] = [yield* SqlClient, yield* AgentStore]
        const masked = { name: "seat", content: "[secret]" }
        for (const [sent, kept] of [
          [{ name: "seat", content: "NOTE" }, "[secret]"],
          [{ name: "seat", text: ["NOTE"] }, "[secret]"],
          [{ name: "seat", text: "", more: { a: 1, durationMillis: "NOTE" } }, "[secret]"],
          ['{"name":"seat","text":"NOTE', "[secret]"],
          [masked, masked]
        ]) {
          const body = JSON.stringify({ arguments: sent, durationMillis: 1, agent: "teller" })
          yield* sql`update spec_agents_audit set body = ${body}, outcome = 'invalid_arguments' where name = 'memory_write'`
          yield* (yield* Maintenance).purgeMemory({})
          expect(yield* all(audit.list({ name: "memory_write" }))).toMatchObject([{ arguments: kept, agent: "teller" }])
        }
      })

      rule("go with the runs and approvals that are pruned once they have lapsed", function* () {
        const [sql, { audit }] = [yield* SqlClient, yield* AgentStore]
        const { id } = (yield* inbox("ada"))[0]!
        yield* TestClock.adjust("8 days")
        yield* (yield* Maintenance).pruneRuns({ olderThan: "1 day" })
        expect(yield* sql`select 1 from spec_agents_approvals union all select 1 from spec_agents_events`).toEqual([])
        const closing = (yield* all(audit.list({ outcome: "expired" }))).filter(({ approvalId }) => approvalId === id)
        expect(closing).toMatchObject([{ name: "issue", transport: "agent", arguments: masked("owner", 10) }])
      })
    })
  })
})

import { readFileSync } from "node:fs"
import { describe, expect, layer } from "@effect/vitest"
import { Clock, Effect, Layer, Logger, Stream } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Mount, Permission, Transactor } from "effect-spec-agents"
import { Approvers, DecideApproval, GetApproval, ListApprovals, Runs } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { overseeExecutions, Workflows, WorkflowStore } from "effect-spec-agents/workflows"
import { databases } from "./databases.ts"
import * as App from "./released/app.ts"
import { as, call, Clerk, Collect, doing, Letter, Planner, Ship, Trusted } from "./released/app.ts"

// If one of these fails, users' stored data is at stake: mend the code or add a migration, and leave the dump alone.

const read = (name: string) => readFileSync(new URL(`released/${name}`, import.meta.url), "utf8")
const ids = JSON.parse(read("ids.json"))

const restored = Layer.effectDiscard(
  SqlClient.use((sql) => sql.unsafe(`do $do$ begin execute $dump$${read("dump.sql")}$dump$; end $do$`))
)

/** Time runs on from an hour after the dump: its leases are over, and its approvals and keys have not expired. */
const anHourLater = Layer.effect(
  Clock.Clock,
  Clock.clockWith((clock) => {
    const shift = ids.recordedAt + 3_600_000 - clock.currentTimeMillisUnsafe()
    const now = () => clock.currentTimeMillisUnsafe() + shift
    return Effect.succeed(
      Object.create(clock, { currentTimeMillisUnsafe: { value: now }, currentTimeMillis: { value: Effect.sync(now) } })
    )
  })
)

const cents = (id: number) =>
  SqlClient.use((sql) => Effect.map(sql`select cents from invoices where id = ${id}`, ([row]) => row.cents))

/** The keys under which something was sent, in order. */
const keys = (what: string) =>
  SqlClient.use((sql) => sql`select key from sent where what = ${what} order by id`).pipe(
    Effect.map((rows) => rows.map(({ key }) => key))
  )

const timesRefunded = (amount: number) =>
  SqlClient.use(
    (sql) =>
      sql`select state, count(*)::int as sent from refunds join sent using (key) where cents = ${amount} group by key, state`
  )

const approve = (id: string, by: string) =>
  DecideApproval.dispatch({ id, approve: true }).pipe(as(by), Effect.provide(DecideApproval.layer))

describe.each(databases)("what release 0.1 stored, on $name", (database) => {
  const model = App.makeModel()
  const app = Layer.merge(App.layer(model), Approvers.layer([Clerk, Planner])).pipe(
    Layer.provideMerge(App.specs.layer),
    Layer.provideMerge([Store.layerSql(), Transactor.layerSql]),
    Layer.provide(restored),
    Layer.provideMerge(database.client),
    Layer.provideMerge([anHourLater, Logger.layer([])])
  )
  const asked = (word: string) => model.requests.filter(({ messages }) => JSON.stringify(messages).includes(word))

  layer(app, { excludeTestServices: true })((it) => {
    const rule = (name: string, body) => it.effect(name, () => as("ada")(Effect.gen(body)))

    rule("an overseer finds an execution by its workflow and its start", function* () {
      const { ListExecutions } = overseeExecutions([Letter], { permission: Permission.SignedIn })
      const filter = { workflow: Letter.name, until: new Date(ids.recordedAt + 60_000).toISOString() }
      const { items } = yield* Effect.provide(
        ListExecutions.dispatch(filter),
        Layer.provide(ListExecutions.layer, Layer.succeed(WorkflowStore, yield* Workflows.Serving))
      )
      expect(items.map(({ id }) => id)).toEqual([ids.letter.id])
    })

    rule("a run that waits for its owner goes on, and writes once", function* () {
      const { runId, approvalId } = ids.owner
      expect(yield* Runs.get(runId)).toMatchObject({ status: "awaiting_approval" })
      yield* approve(approvalId, "ada")
      expect(yield* Clerk.resume(runId)).toMatchObject({ status: "completed", text: "Done." })
      expect(yield* cents(1)).toBe(110)
      const events = yield* Stream.runCollect(Runs.events(runId))
      expect(events.map(({ id }) => id)).toEqual(events.map((_, at) => at + 1))
    })

    rule(
      "staff see the stored preview, and their yes holds through a new prompt without a second question",
      function* () {
        const { runId, approvalId } = ids.staff
        const { items } = yield* ListApprovals.dispatch({}).pipe(as("grace"), Effect.provide(ListApprovals.layer))
        expect(items.find(({ id }) => id === approvalId)).toMatchObject({
          ownerId: "ada",
          arguments: { id: 2, cents: 20 },
          preview: { changes: [{ tool: "credit", before: { id: 2, cents: 100 }, after: { id: 2, cents: 80 } }] }
        })
        expect(yield* Effect.flip(approve(approvalId, "ada"))).toMatchObject({ _tag: "NotPermitted" })
        yield* Clerk.withConversation((yield* Runs.get(runId)).conversationId).handle("how long?")
        yield* approve(approvalId, "grace")
        expect([(yield* Clerk.resume(runId)).status, yield* cents(2)]).toEqual(["completed", 80])
        const seen = yield* GetApproval.dispatch({ id: approvalId }).pipe(
          as("grace"),
          Effect.provide(GetApproval.layer)
        )
        expect(seen.outcome).toEqual({ type: "applied" })
      }
    )

    rule("a plan that waits is applied whole", function* () {
      yield* approve(ids.plan.approvalId, "ada")
      expect([(yield* Planner.resume(ids.plan.runId)).status, yield* cents(3)]).toEqual(["completed", 103])
    })

    rule("a repeated key gets its first answer, and runs nothing", function* () {
      const run = yield* Runs.withKey("run-key")(Trusted.handle(doing(call("charge", 4, 40))))
      expect([run.runId, run.status, yield* cents(4)]).toEqual([ids.keyed.runId, "completed", 140])
      const mount = yield* Mount.make(App.specs, "http")
      const charge = (cents: number) => mount.call("charge", { id: 5, cents }, { idempotencyKey: "call-key" })
      expect([yield* charge(50), yield* cents(5)]).toEqual([{ id: 5, cents: 150 }, 150])
      expect(yield* Effect.flip(charge(51))).toMatchObject({ status: 409 })
    })

    rule("an approval outside a run lets the same call through", function* () {
      const mount = yield* Mount.make(App.specs, "http")
      yield* approve(ids.outsideApprovalId, "grace")
      expect(yield* mount.call("credit", { id: 6, cents: 60 })).toEqual({ id: 6, cents: 40 })
    })

    rule(
      "a run that a crash cut off repeats no write, and completes its outside call under the same key",
      function* () {
        expect([(yield* Trusted.resume(ids.cut.runId)).status, yield* cents(8)]).toEqual(["completed", 180])
        expect(yield* timesRefunded(8)).toEqual([{ state: "settled", sent: 2 }])
      }
    )

    rule("a request that a crash cut off completes its outside call under the same key", function* () {
      const mount = yield* Mount.make(App.specs, "http")
      yield* mount.call("refund", { cents: 9 }, { idempotencyKey: "refund-key" })
      expect(yield* timesRefunded(9)).toEqual([{ state: "settled", sent: 2 }])
    })

    rule("a conversation goes on with its messages, its file and its owner's notes", function* () {
      const run = yield* as("lin")(Clerk.withConversation(ids.chat.conversationId).handle("which seat?"))
      expect(run.text).toBe("WHICH SEAT?")
      const sent = JSON.stringify(asked("which seat?")[0]!.messages)
      for (const text of ["a,é\\n1,2", "memory_write", "Done."]) expect(sent).toContain(text)
      yield* as("lin")(Clerk.handle("hello again"))
      expect(JSON.stringify(asked("hello again")[0]!.messages)).toContain("Prefers the aisle.")
    })

    rule("a workflow that waits for an answer goes on, and repeats no step, agent or question", function* () {
      const { id, questionId } = ids.letter
      expect((yield* Workflows.start(Letter, { topic: "rain" }, { idempotencyKey: "letter-key" })).id).toBe(id)
      expect((yield* Workflows.get(id)).questions).toMatchObject([{ id: questionId, question: "Which draft?" }])
      yield* Workflows.answer(id, questionId, "SOBER RAIN")
      expect(yield* Workflows.result(Letter, id)).toEqual(["Lin", "SOBER RAIN", "signed"])
      const sent = yield* Effect.forEach(["notify", "sign", "post"], keys)
      expect([sent.map(({ length }) => length), asked(" rain")]).toEqual([[2, 1, 1], []])
    })

    rule("a workflow whose agent waits for an approval goes on", function* () {
      yield* approve(ids.collect.approvalId, "ada")
      expect([yield* Workflows.result(Collect, ids.collect.id), yield* cents(7)]).toEqual(["Done.", 170])
      expect(asked("remind")).toEqual([])
    })

    rule("a workflow's step that a crash cut off runs again under the same key", function* () {
      expect(yield* Workflows.result(Ship, ids.ship.id)).toBe("shipped")
      const [first, ...others] = yield* keys("ship")
      expect([others, (yield* keys("pack")).length]).toEqual([[first], 1])
    })
  })
})

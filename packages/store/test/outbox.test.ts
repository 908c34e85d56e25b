import { describe, expect, layer } from "@effect/vitest"
import { Clock, Effect, Layer, Logger } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { CurrentTransformer } from "effect/sql/Statement"
import { TestClock } from "effect/testing"
import { Permission, Principal } from "effect-spec-agents"
import { AgentStore, listNotifications, Notifications, retryNotification } from "effect-spec-agents/agent"
import { currentOwner, noticeTypes } from "#agent"
import { databases } from "./databases.ts"
import {
  all,
  approval,
  as,
  asAda,
  asColleague,
  begin,
  decision,
  eventually,
  forever,
  minute,
  outcome,
  says,
  started,
  state,
  step
} from "./fixtures.ts"

const stores = [{ name: "memory", layer: AgentStore.layerMemory }, ...databases]

const IsStaff = Permission.make(({ principal }) => principal.id === "staff")
const [List, Retry] = [listNotifications(IsStaff), retryNotification(IsStaff)]

const waiting = AgentStore.use(({ outbox }) => all(outbox.list({})))
const notices = Effect.map(waiting, (deliveries) => deliveries.map(({ notice }) => notice))
const types = Effect.map(notices, (found) => found.map(({ type }) => type))

const happen = (budget = "daily") =>
  Principal.use(({ id, tenantId }) =>
    AgentStore.use(({ outbox }) => outbox.add({ type: "budget.reached", data: { tenantId, ownerId: id, budget } }))
  )

/** A test in a tenant of its own, with a name for a destination that takes nothing once the test is over. */
const test = (body) => () =>
  Effect.gen(function* () {
    const [name, { outbox }] = [crypto.randomUUID(), yield* AgentStore]
    yield* Effect.addFinalizer(() => Effect.orDie(outbox.subscribe(name, [], 0)))
    yield* Effect.gen(() => body(name, outbox))
  }).pipe(Effect.scoped, asAda, Effect.provide([List.layer, Retry.layer, Logger.layer([])]))

const delivering = (name: string, options) =>
  Layer.build(Notifications.layer({ name, link: "https://example.com/console/", ...options }))

describe.each(stores)("$name", (store) => {
  layer(store.layer)((it) => {
    it.effect(
      "nothing is stored without a destination, for a type that it does not take, or once it has lapsed",
      test(function* (name, outbox) {
        yield* (yield* started()).commit({ approvals: [approval("a")], state: state("completed") })
        yield* outbox.subscribe(name, ["run.ended"], forever)
        yield* happen()
        yield* outbox.subscribe(name, noticeTypes, (yield* Clock.currentTimeMillis) + minute)
        yield* TestClock.adjust(minute)
        yield* happen()
        expect(yield* waiting).toEqual([])
      })
    )

    it.effect(
      "what happens to a run and its approvals is told once, by ids, with who may decide",
      test(function* (name, outbox) {
        yield* outbox.subscribe(name, noticeTypes, forever)
        const { approvals, commit, runs } = yield* started()
        const asked = [approval("a", { decider: "other_approver" }), approval("b"), approval("c", { status: "used" })]
        yield* commit({ approvals: asked, state: state("awaiting_approval") })
        yield* Effect.replicateEffect(outcome(approvals.decide("a", "denied", { ...decision, reason: "private" })), 2)
        yield* Effect.replicateEffect(runs.cancel("run"), 2)
        const { tenantId } = yield* Principal
        const about = { tenantId, ownerId: "ada", agent: "desk", conversationId: "chat", runId: "run" }
        const a = { ...about, approvalId: "a", tool: "refund", decider: "other_approver" }
        const b = { ...a, approvalId: "b", decider: "owner" }
        expect(yield* notices).toEqual([
          { type: "approval.requested", data: a },
          { type: "approval.requested", data: b },
          { type: "approval.decided", data: { ...a, approved: false, by: "ada" } },
          { type: "run.ended", data: { ...about, status: "cancelled" } },
          { type: "approval.withdrawn", data: b }
        ])
      })
    )

    it.effect(
      "an approval outside a run is told of once, however often its call is repeated, and so is its lapse",
      test(function* (name, outbox) {
        yield* outbox.subscribe(name, noticeTypes, forever)
        const [{ approvals }, expiresAt] = [yield* AgentStore, (yield* Clock.currentTimeMillis) + minute]
        const { runId: _, agent: __, ...outside } = approval("a", { expiresAt })
        for (const id of ["a", "again"]) yield* approvals.ask({ ...outside, id })
        yield* Effect.all([TestClock.adjust(minute), approvals.expire, approvals.expire])
        expect(yield* types).toEqual(["approval.requested", "approval.expired"])
      })
    )

    it.effect(
      "a commit that is refused tells nothing, a sub-run's approval names the outermost run, and only that run's end is told",
      test(function* (name, outbox) {
        yield* outbox.subscribe(name, noticeTypes, forever)
        const { commit, run, runs } = yield* started()
        expect(yield* outcome(runs.commit({ ...run, epoch: 9 }, { state: state("completed") }))).toBe("LeaseLost")
        yield* runs.branch(run, { id: "sub", agent: "desk" })
        const sub = {
          id: "sub",
          conversationId: "sub",
          agent: "desk",
          master: { kind: "run", id: "run" },
          leaseUntil: forever
        }
        const paused = { approvals: [approval("a", { rootRunId: "run" })], state: state("awaiting_approval") }
        yield* runs.commit((yield* runs.begin(sub, says("Go"))).run, paused)
        yield* commit({ state: { ...state("failed"), error: { code: "guard", message: "private" } } })
        const data = { runId: "run", conversationId: "chat" }
        expect(yield* notices).toMatchObject([
          { type: "approval.requested", data },
          { type: "run.ended", data: { ...data, status: "failed", code: "guard" } },
          { type: "approval.withdrawn", data }
        ])
        expect(JSON.stringify(yield* notices)).not.toContain("private")
      })
    )

    it.effect(
      "a budget that is reached is told once for each limit",
      test(function* (name, outbox) {
        yield* outbox.subscribe(name, noticeTypes, forever)
        const [{ spend }, owner] = [yield* AgentStore, yield* currentOwner]
        const notice = { type: "budget.reached", data: { tenantId: owner.tenantId, ownerId: "ada", budget: "daily" } }
        for (const limit of [5, 5, 9]) yield* spend.reached({ account: { id: name, owner }, amount: 10, limit }, notice)
        expect(yield* notices).toEqual([notice, notice])
      })
    )

    it.effect(
      "each delivery goes to one taker, and to another if that one is not heard from",
      test(function* (name, outbox) {
        yield* outbox.subscribe(name, noticeTypes, forever)
        yield* Effect.replicateEffect(happen(), 20)
        const take = Effect.flatMap(Clock.currentTimeMillis, (now) => outbox.take(name, 5, now + minute))
        const taken = (yield* Effect.replicateEffect(take, 6, { concurrency: 6 })).flat()
        expect([taken.length, new Set(taken.map(({ id }) => id)).size]).toEqual([20, 20])
        yield* Effect.forEach(taken.slice(1), ({ id }) => outbox.delivered(id))
        yield* TestClock.adjust(minute)
        expect(yield* take).toMatchObject([{ id: taken[0].id, attempts: 2 }])
        yield* outbox.failed(taken[0], "Too late.", undefined)
        expect(yield* all(outbox.list({ status: "dead" }))).toEqual([])
      })
    )

    it.effect(
      "what happened while no server ran is delivered by the next, with its time and link",
      test(function* (name) {
        const got = []
        const options = { types: ["run.ended"], deliver: async (notification) => void got.push(notification) }
        yield* Effect.scoped(delivering(name, options))
        const timestamp = new Date(yield* Clock.currentTimeMillis).toISOString()
        yield* (yield* started("a/b")).commit({ state: state("completed") })
        yield* TestClock.adjust("1 day")
        yield* delivering(name, options)
        yield* eventually(waiting, ({ length }) => length === 0)
        expect(got).toMatchObject([
          { type: "run.ended", timestamp, link: "https://example.com/console/runs/a%2Fb?owner=ada" }
        ])
      })
    )

    it.effect(
      "a delivery that keeps failing is retried under one id, dies, holds up no other, and is sent again on request",
      test(function* (name) {
        const tries = []
        let isBroken = true
        const deliver = ({ id, data }) => {
          if (data.budget !== "broken") return undefined
          tries.push(id)
          if (!isBroken) return undefined
          if (tries.length === 1) return Effect.never
          throw new Error("https://example.com/token")
        }
        yield* delivering(name, { deliver, retries: ["1 second", "2 seconds"], timeout: "1 second" })
        yield* Effect.all([happen("broken"), happen()])
        const dead = asColleague("staff")(List.dispatch({ status: "dead" }))
        const { items } = yield* eventually(dead, ({ items }) => items.length > 0)
        const [{ id }] = items
        expect(items).toMatchObject([{ type: "budget.reached", attempts: 3, destination: name }])
        expect(items[0].error).toBe("The handler failed. The server's log has the cause.")
        expect([tries, (yield* waiting).length]).toEqual([[id, id, id], 1])

        const outsider = as({ id: "staff", tenantId: "other" })
        expect((yield* outsider(List.dispatch({}))).items).toEqual([])
        expect([
          yield* outcome(List.dispatch({})),
          yield* outcome(Retry.dispatch({ id })),
          yield* outcome(outsider(Retry.dispatch({ id })))
        ]).toEqual(["NotPermitted", "NotPermitted", "NotFound"])
        isBroken = false
        expect(yield* asColleague("staff")(Retry.dispatch({ id }))).toMatchObject({ status: "pending", attempts: 0 })
        yield* eventually(waiting, ({ length }) => length === 0)
        expect(tries).toEqual([id, id, id, id])
      })
    )

    if (store.name === "memory") return

    it.effect(
      "a notice is rolled back with what caused it",
      test(function* (name, outbox) {
        yield* outbox.subscribe(name, noticeTypes, forever)
        const [{ approvals, commit, runs }, sql] = [yield* started(), yield* SqlClient]
        const changes = Effect.all([
          commit({ approvals: [approval("a")], step: step(1), state: state("awaiting_approval") }),
          approvals.decide("a", "approved", decision),
          runs.cancel("run"),
          begin("next")
        ])
        const inside = yield* Effect.flip(
          sql.withTransaction(Effect.flatMap(Effect.andThen(changes, types), Effect.fail))
        )
        expect([inside.length, yield* waiting]).toEqual([4, []])
      })
    )

    it.effect(
      "a run's pause and its end are one statement each, notices and all",
      test(function* (name, outbox) {
        yield* outbox.subscribe(name, noticeTypes, forever)
        const changes = [
          { approvals: [approval("a")], state: state("awaiting_approval") },
          { state: state("completed") }
        ]
        for (const [at, change] of changes.entries()) {
          const [{ commit }, statements] = [yield* started(`run ${at}`, `chat ${at}`), []]
          // The store's first commit also asks for the database's level of isolation.
          yield* commit({})
          const counted = (statement) => Effect.sync(() => (statements.push(statement), statement))
          yield* Effect.provideService(commit(change), CurrentTransformer, counted)
          expect(statements).toHaveLength(1)
        }
        expect(yield* types).toEqual(["approval.requested", "run.ended"])
      })
    )

    it.effect(
      "a damaged delivery holds up no other",
      test(function* (name, outbox) {
        yield* outbox.subscribe(name, noticeTypes, forever)
        yield* Effect.all([happen("damaged"), happen()])
        yield* SqlClient.use((sql) => sql`update spec_agents_notifications set body = '{' where body like '%damaged%'`)
        expect(yield* outbox.take(name, 5, forever)).toMatchObject([{ notice: { data: { budget: "daily" } } }])
      })
    )
  })
})

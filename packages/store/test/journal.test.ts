import { describe, expect, it, layer } from "@effect/vitest"
import { Array, Context, Deferred, Effect, Fiber, Layer, Logger, Option, Schedule, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { TestClock } from "effect/testing"
import {
  Conflict,
  Mount,
  Permission,
  Principal,
  ServiceSpec,
  SpecRegistry,
  Transactor,
  Unrestricted
} from "effect-spec-agents"
import { requestKey } from "#kernel"
import { Agent, AgentStore, Approvers, DecideApproval, ListApprovals, Runs } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { scriptedModel } from "effect-spec-agents/testing"
import { AgentDeps } from "effect-spec-agents/tools"
import { databases, serverUrl, throwawayUrl } from "./databases.ts"
import { all, as, asAda, asColleague, outcome } from "./fixtures.ts"

const inTenant = (more: object) => (effect) => Principal.use((principal) => as({ ...principal, ...more })(effect))
const asStaff = inTenant({ id: "sam", role: "staff" })
const atOnce = (count: number, call) => Effect.all(Array.makeBy(count, call), { concurrency: "unbounded" })

/** Mounted specs that write to the store's database if it has one. `during` runs after each write. */
const bank = Effect.fnUntraced(function* (options: { atomic?: boolean; idempotent?: boolean } = {}) {
  const sql = Option.getOrUndefined(yield* Effect.serviceOption(SqlClient))
  const { tenantId } = yield* Principal
  if (sql) yield* sql`create table if not exists ledger (n serial, tenant text, amount int)`
  const rows: Array<number> = []
  const state = { during: Effect.void as Effect.Effect<unknown, Conflict>, isOpen: true, runs: 0 }
  const write = Effect.fnUntraced(function* ({ args: { amount }, call }) {
    const receipt = ++state.runs
    if (sql) yield* sql`insert into ledger (tenant, amount) values (${tenantId}, ${amount})`
    yield* state.during
    rows.push(amount)
    return { receipt, key: call.idempotencyKey }
  })
  const declaration = {
    description: "Moves money.",
    reads: { amount: Schema.Int, note: Schema.optionalKey(Schema.String) },
    presenter: Schema.Struct({ receipt: Schema.Int, key: Schema.String }),
    ...options
  }
  const by = Permission.make(({ principal }) => principal.role === "staff")
  const specs = SpecRegistry.make(
    ServiceSpec()("pay", declaration)
      .permissions(Permission.make(({ principal }) => !principal.barred))
      .validate(() => (state.isOpen ? undefined : new Conflict({ message: "Closed." })))
      .service(write),
    ServiceSpec()("refund", declaration).permissions(Unrestricted).approval({ by }).service(write),
    ServiceSpec()("wire", declaration).permissions(Permission.SignedIn).approval({ by, distinct: true }).service(write)
  )
  const services = yield* Layer.build(
    Layer.mergeAll(specs.layer, ListApprovals.layer, DecideApproval.layer, Approvers.layer([])).pipe(
      Layer.provide(sql ? Layer.empty : Transactor.layerNone),
      Layer.fresh
    )
  )
  const provided = Effect.provideContext(services)
  const [http, mcp] = [yield* provided(Mount.make(specs, "http")), yield* provided(Mount.make(specs, "mcp"))]
  const call = (name: string, args: unknown, idempotencyKey?: string, mount = http) =>
    Effect.catch(mount.call(name, args, { idempotencyKey }), ({ status, error }) =>
      Effect.succeed({ status, ...error })
    )
  return {
    state,
    call,
    mcp,
    /** Whether a failed call is undone with all that the store wrote for it. */
    isShared: sql !== undefined && options.atomic !== false,
    writes: sql
      ? Effect.map(
          sql`select amount from ledger where tenant = ${tenantId} order by n`,
          Array.map(({ amount }) => amount)
        )
      : Effect.sync(() => rows),
    inbox: Effect.map(provided(ListApprovals.dispatch()), ({ items }) => items),
    decide: (id, decision = {}) => outcome(provided(DecideApproval.dispatch({ id, approve: true, ...decision })))
  }
})

const five = { amount: 5 }

const desk = (script) => {
  const [model, agent] = [scriptedModel(script), Agent.make("desk", {})]
  const ask = (prompt: string, key: string, chat = agent) =>
    Principal.use((user) =>
      chat.handle(prompt).pipe(Runs.withKey(key), Effect.provide([model.layer, AgentDeps.layer({ user })]))
    )
  return { model, agent, ask }
}

describe.each([{ name: "memory", layer: AgentStore.layerMemory }, ...databases])("$name", (store) => {
  layer(Layer.merge(store.layer, Logger.layer([])))((it) => {
    const rule = (name: string, body) => it.effect(name, () => asAda(Effect.scoped(Effect.gen(body))))
    /** For a repeat that polls. */
    const liveRule = (name: string, body) =>
      it.effect(name, () => TestClock.withLive(asAda(Effect.scoped(Effect.gen(body)))))

    rule("a repeat gets the first answer, whatever the order of its keys and whatever has changed since", function* () {
      const { call, state, writes } = yield* bank()
      const first = yield* call("pay", { amount: 5, note: "a" }, "k")
      state.isOpen = false
      expect(yield* call("pay", { note: "a", amount: 5 }, "k")).toEqual(first)
      expect([first.receipt, yield* writes]).toEqual([1, [5]])
    })

    rule("a key is a conflict with another body, spec or audience", function* () {
      const { call, mcp, writes } = yield* bank()
      yield* call("pay", five, "k")
      for (const other of [call("pay", { amount: 6 }, "k"), call("refund", five, "k"), call("pay", five, "k", mcp)]) {
        expect(yield* other).toMatchObject({ status: 409, code: "conflict" })
      }
      expect(yield* writes).toEqual([5])
    })

    rule("principals do not share keys, in the store or in what a spec hands on", function* () {
      const { call } = yield* bank()
      const pay = call("pay", five, "k")
      const answers = yield* Effect.all([pay, asColleague("bob")(pay), asAda(pay)])
      expect(answers.map(({ receipt }) => receipt)).toEqual([1, 2, 3])
      expect(new Set(answers.map(({ key }) => key)).size).toBe(3)
    })

    rule("a caller who is no longer permitted is not shown the answer", function* () {
      const { call } = yield* bank()
      yield* call("pay", five, "k")
      expect(yield* inTenant({ barred: true })(call("pay", five, "k"))).toEqual({
        status: 403,
        code: "not_permitted",
        message: expect.stringContaining("succeeded")
      })
    })

    rule("a stranger's key, an empty or over-long one, and a body past the limits are refused", function* () {
      const { call, state } = yield* bank()
      expect(yield* as(Principal.anonymous)(call("refund", five, "k"))).toMatchObject({ status: 401 })
      for (const key of ["", "k".repeat(256)]) {
        expect(yield* call("pay", five, key)).toMatchObject({ status: 400, issues: [{ path: ["Idempotency-Key"] }] })
      }
      const deep = JSON.parse(`{"note":${"[".repeat(50_000)}${"]".repeat(50_000)}}`)
      expect(yield* call("pay", deep, "k")).toMatchObject({ status: 400, issues: [{ code: "too_deep" }] })
      expect(state.runs).toBe(0)
      expect(yield* call("pay", five, "\0".repeat(255))).toMatchObject({ receipt: 1 })
    })

    rule("only a success is kept", function* () {
      const { call, state, writes } = yield* bank()
      for (const [failure, status] of [
        [new Conflict(), 409],
        [Effect.die("Broken."), 500]
      ]) {
        state.during = failure
        expect(yield* call("pay", five, "k")).toMatchObject({ status })
      }
      state.during = Effect.void
      expect(yield* call("pay", { amount: 6 }, "k")).toMatchObject({ receipt: 3 })
      expect(yield* writes).toEqual([6])
    })

    rule("a key lasts 24 hours, and later calls delete it", function* () {
      const { call } = yield* bank()
      for (const key of ["a", "b", "c"]) yield* call("pay", five, key)
      yield* TestClock.adjust(24 * 3_600_000 - 1)
      expect(yield* call("pay", five, "a")).toMatchObject({ receipt: 1 })
      yield* TestClock.adjust(1)
      for (const _ of [1, 2]) expect(yield* call("pay", { amount: 6 }, "a")).toMatchObject({ receipt: 4 })
      const sql = yield* Effect.serviceOption(SqlClient)
      if (Option.isSome(sql)) expect(yield* sql.value`select 1 from spec_agents_keys`).toHaveLength(1)
    })

    for (const atomic of [true, false]) {
      liveRule(`repeats at once wait for the first and get its answer (atomic: ${atomic})`, function* () {
        const { call, state, writes } = yield* bank({ atomic })
        state.during = Effect.andThen(
          Effect.sleep(10),
          Effect.sync(() => (state.isOpen = false))
        )
        const answers = yield* atOnce(6, () => call("pay", five, "k"))
        expect(answers.map(({ receipt }) => receipt)).toEqual([1, 1, 1, 1, 1, 1])
        expect(yield* writes).toEqual([5])
      })

      liveRule(`a caller that leaves halfway and tries again has written once (atomic: ${atomic})`, function* () {
        const { call, state, writes } = yield* bank({ atomic })
        const entered = yield* Deferred.make<void>()
        state.during = Effect.andThen(Deferred.succeed(entered, undefined), Effect.sleep(10))
        const first = yield* Effect.forkChild(call("pay", five, "k"))
        yield* Effect.andThen(Deferred.await(entered), Fiber.interrupt(first))
        expect(yield* call("pay", five, "k")).toHaveProperty("receipt")
        expect(yield* writes).toEqual([5])
      })
    }

    rule("after a crash outside the store's transaction, only an idempotent spec runs again", function* () {
      const key = yield* requestKey(yield* Principal, "k", { name: "pay", audience: "client", arguments: five })
      yield* (yield* AgentStore).keys.claim({ ...key, leaseUntil: 0, expiresAt: 9e12 })
      const repeat = (idempotent: boolean) =>
        Effect.scoped(Effect.flatMap(bank({ atomic: false, idempotent }), ({ call }) => call("pay", five, "k")))
      expect(yield* repeat(false)).toMatchObject({ status: 409, code: "outcome_unknown" })
      expect(yield* repeat(true)).toMatchObject({ receipt: 1 })
    })

    rule("a slow call outside the store's transaction keeps its key, and its own timeouts still work", function* () {
      const { call, state } = yield* bank({ atomic: false })
      const { keys } = yield* AgentStore
      const { key } = yield* requestKey(yield* Principal, "k", {})
      const entered = yield* Deferred.make<void>()
      state.during = Effect.timeoutOption(Effect.andThen(Deferred.succeed(entered, undefined), Effect.never), "1 hour")
      const first = yield* Effect.forkChild(call("pay", five, "k"))
      yield* Deferred.await(entered)
      const { leaseUntil } = yield* keys.get(key)
      yield* TestClock.adjust("5 seconds")
      yield* Effect.repeat(Effect.andThen(Effect.yieldNow, keys.get(key)), {
        until: (kept) => kept.leaseUntil > leaseUntil
      })
      yield* TestClock.adjust("1 hour")
      expect(yield* Fiber.join(first)).toMatchObject({ receipt: 1 })
    })

    rule("a repeated start takes over a run that has lost its worker", function* () {
      const entered = yield* Deferred.make<void>()
      const { ask, agent, model } = desk([
        () => Effect.andThen(Deferred.succeed(entered, undefined), Effect.never),
        "Back."
      ])
      const { runId } = yield* Effect.tap(agent.fork({ prompt: "Hi" }), Deferred.await(entered)).pipe(
        Runs.withKey("k"),
        Effect.scoped,
        Effect.provide([model.layer, AgentDeps.layer({ user: yield* Principal })])
      )
      expect(yield* ask("Hi", "k")).toMatchObject({ runId, text: "Back." })
    })

    liveRule("a key starts one run, and gives its answer again", function* () {
      const { ask, agent, model } = desk(["One.", "Two."])
      const runs = yield* atOnce(4, () => ask("Hi", "k"))
      expect([...runs, yield* ask("Hi", "k")]).toEqual(Array.replicate({ ...runs[0], text: "One." }, 5))
      expect(yield* all((yield* AgentStore).conversations.list)).toHaveLength(1)
      expect(yield* outcome(ask("Bye", "k"))).toBe("Conflict")
      expect(yield* outcome(ask("Hi", "other", agent.withConversation("none")))).toBe("NotFound")
      const next = yield* atOnce(4, () => ask("Hi", "other", agent.withConversation(runs[0].conversationId)))
      expect([next.map(({ text }) => text), model.requests.length]).toEqual([Array.replicate("Two.", 4), 2])
    })

    rule("a call waits under one approval, and then passes once, for its own principal and arguments", function* () {
      const { call, mcp, decide, inbox, writes } = yield* bank()
      const asked = yield* atOnce(4, () => call("refund", five))
      const { approvalId } = asked[0]
      expect(asked).toMatchObject(Array.replicate({ status: 403, code: "approval_required", approvalId }, 4))
      expect(yield* call("refund", { amount: "5" }, undefined, mcp)).toMatchObject({ approvalId })
      expect(yield* asStaff(inbox)).toMatchObject([{ id: approvalId, tool: "refund", ownerId: "ada", arguments: five }])
      expect([yield* inbox, yield* asAda(asStaff(inbox))]).toEqual([[], []])

      const approve = decide(approvalId)
      const deciders = [
        approve,
        asColleague("bob")(approve),
        asAda(asStaff(approve)),
        asStaff(approve),
        asStaff(approve)
      ]
      expect(yield* Effect.all(deciders)).toEqual(["NotPermitted", "NotFound", "NotFound", "ok", "Conflict"])

      for (const other of [
        asColleague("bob")(call("refund", five)),
        call("refund", { amount: 6 }),
        call("wire", five)
      ]) {
        expect((yield* other).approvalId).toMatch(new RegExp(`^(?!${approvalId})`))
      }
      const answers = yield* atOnce(4, () => call("refund", five))
      expect(answers.filter(({ receipt }) => receipt)).toHaveLength(1)
      expect(new Set([approvalId, ...answers.flatMap((answer) => answer.approvalId ?? [])]).size).toBe(2)
      expect(yield* writes).toEqual([5])
    })

    rule("an approval that must be another's is not its owner's to give", function* () {
      const { call, decide, inbox } = yield* bank()
      const { approvalId } = yield* asStaff(call("wire", five))
      expect([yield* asStaff(inbox), yield* asStaff(decide(approvalId))]).toEqual([[], "NotPermitted"])
      expect(yield* inTenant({ role: "staff" })(decide(approvalId))).toBe("ok")
      expect(yield* asStaff(call("wire", five))).toMatchObject({ receipt: 1 })
    })

    rule(
      "a write that rolls back gives its approval back, and a key makes the approved call safe to repeat",
      function* () {
        const { call, decide, state, isShared } = yield* bank()
        const refund = call("refund", five, "k")
        const approve = Effect.flatMap(refund, ({ approvalId }) => asStaff(decide(approvalId)))
        yield* approve
        state.during = new Conflict()
        expect(yield* refund).toMatchObject({ status: 409 })
        state.during = Effect.void
        if (!isShared) expect(yield* approve).toBe("ok")
        expect([yield* refund, yield* refund]).toMatchObject([{ receipt: 2 }, { receipt: 2 }])
      }
    )

    rule("a denial is told once with its reason, and the next call asks anew", function* () {
      const { call, decide } = yield* bank()
      const { approvalId } = yield* call("refund", five)
      yield* asStaff(decide(approvalId, { approve: false, reason: "Too late." }))
      expect(yield* call("refund", five)).toEqual({
        status: 403,
        code: "denied",
        message: "The call was denied: Too late."
      })
      expect((yield* call("refund", five)).approvalId).toMatch(new RegExp(`^(?!${approvalId})`))
    })

    rule("changed arguments are checked, are told to the caller, and are the only ones that pass", function* () {
      const { call, decide, writes } = yield* bank()
      const { approvalId } = yield* call("refund", five)
      expect(yield* asStaff(decide(approvalId, { arguments: { amount: "few" } }))).toBe("ServiceValidationError")
      yield* asStaff(decide(approvalId, { arguments: { amount: 3 } }))
      expect(yield* call("refund", five)).toMatchObject({
        code: "denied",
        message: expect.stringContaining('{"amount":3}')
      })
      for (const args of [five, { amount: 3 }, { amount: 3 }]) yield* call("refund", args)
      expect(yield* writes).toEqual([3])
    })

    rule("an approval lapses after 7 days, approved or not, and is deleted 30 days later", function* () {
      const { call, decide } = yield* bank()
      const ask = Effect.forEach([1, 2], (amount) => Effect.map(call("refund", { amount }), (it) => it.approvalId))
      const ids = yield* ask
      yield* asStaff(decide(ids[0]))
      yield* TestClock.adjust("7 days")
      expect(new Set([undefined, ...ids, ...(yield* ask)]).size).toBe(5)
      expect(yield* asStaff(decide(ids[1]))).toBe("Conflict")
      yield* TestClock.adjust("30 days")
      yield* ask
      expect(yield* asStaff(decide(ids[1]))).toBe("NotFound")
    })

    rule("nobody is asked about a stranger's call, an invalid one or an approver's own", function* () {
      const { call, inbox } = yield* bank()
      expect(yield* as(Principal.anonymous)(call("refund", five))).not.toHaveProperty("approvalId")
      expect(yield* call("refund", {})).toMatchObject({ status: 400 })
      expect(yield* asStaff(call("refund", five))).toMatchObject({ receipt: 1 })
      expect(yield* asStaff(inbox)).toEqual([])
    })
  })
})

describe.skipIf(!serverUrl)("two hosts on one PostgreSQL database", () => {
  for (const isolation of ["read committed", "serializable"]) {
    it.live(`a repeat waits for the other's transaction, and either decides its approvals (${isolation})`, () =>
      Effect.gen(function* () {
        const setting = `-c default_transaction_isolation=${isolation.replace(" ", "\\ ")}`
        const url = `${yield* throwawayUrl}?options=${encodeURIComponent(setting)}`
        const host = Effect.flatMap(Layer.build(Layer.fresh(Store.layerPostgres({ url }))), (context) =>
          Effect.map(Effect.provideContext(bank(), context), (it) => ({ ...it, sql: Context.get(context, SqlClient) }))
        )
        const [one, two] = [yield* host, yield* host]
        const isWaiting = two.sql`select 1 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`
        const [entered, release] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()]
        one.state.during = Effect.andThen(Deferred.succeed(entered, undefined), Deferred.await(release))

        const first = yield* Effect.forkChild(one.call("pay", five, "k"))
        yield* Deferred.await(entered)
        const repeat = yield* Effect.forkChild(two.call("pay", five, "k"))
        yield* Effect.repeat(isWaiting, { until: (rows) => rows.length > 0, schedule: Schedule.spaced(5) })
        expect(yield* two.sql`select 1 from spec_agents_keys`).toEqual([])
        yield* Deferred.succeed(release, undefined)
        expect(yield* Fiber.join(repeat)).toEqual(yield* Fiber.join(first))

        const { approvalId } = yield* one.call("refund", { amount: 6 })
        expect(yield* asStaff(two.inbox)).toMatchObject([{ id: approvalId }])
        expect(yield* asStaff(two.decide(approvalId))).toBe("ok")
        const answers = yield* atOnce(6, (n) => [one, two][n % 2].call("refund", { amount: 6 }))
        expect(answers.filter(({ code }) => code === "approval_required")).toHaveLength(5)
        expect(yield* two.writes).toEqual([5, 6])
      }).pipe(Effect.scoped, asAda)
    )
  }
})

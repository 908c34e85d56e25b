// A service that gives a Promise writes through a client of its own, which no transaction of ours reaches.
import { describe, expect, it, layer } from "@effect/vitest"
import { Deferred, Effect, Fiber, Layer, Logger, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import {
  type AnySpec,
  Conflict,
  dispatch,
  Mount,
  Permission,
  Presenter,
  Principal,
  ServiceSpec,
  SpecRegistry
} from "effect-spec-agents"
import { Agent, AgentStore, Plan } from "effect-spec-agents/agent"
import { scriptedModel } from "effect-spec-agents/testing"
import { AgentDeps, SpecToolset } from "effect-spec-agents/tools"
import { allResults } from "../../agent/test/shop.ts"
import { defectOf, description } from "../../kernel/test/fixtures.ts"
import { databases, postgres } from "./databases.ts"
import { all, asAda } from "./fixtures.ts"

type Write = () => Promise<object>

/** Only the first shows what it is before it is called. */
const styles = {
  "an async function": (write: Write) => async () => await write(),
  "a function that gives a Promise": (write: Write) => () => write()
}

const Empty = Schema.Struct({})
const declare = (options: object = {}) => ServiceSpec()("pay", { description, presenter: Empty, ...options })
const never = new Promise<never>(() => {})
const deadlock = SqlClient.use((sql) => sql.unsafe("do $$ begin raise exception 'x' using errcode = '40P01'; end $$"))

/** Fails the next commit that claims a key, as a serializable transaction can fail. */
const collideOnce = SqlClient.use((sql) =>
  Effect.forEach(
    [
      "drop sequence if exists commits",
      "create sequence commits",
      `create or replace function collide() returns trigger language plpgsql as $$ begin
        if nextval('commits') = 1 then raise exception 'x' using errcode = '40001'; end if; return null; end $$`,
      "drop trigger if exists collide on spec_agents_keys",
      `create constraint trigger collide after insert on spec_agents_keys deferrable initially deferred
        for each row execute function collide()`
    ],
    (statement) => sql.unsafe(statement)
  )
)

const inRun = Effect.fnUntraced(function* (spec: AnySpec, settings: object = {}, more: ReadonlyArray<object> = []) {
  const model = scriptedModel([{ calls: [{ name: "pay" }, ...more] }, "Done."])
  const services = yield* Layer.build(
    Layer.mergeAll(spec.layer, model.layer, AgentDeps.layer({ user: yield* Principal }))
  )
  const agent = Agent.make("clerk", { toolsets: [SpecToolset.make({ pay: spec })], ...settings })
  return {
    agent,
    provided: Effect.provideContext(services),
    told: () => allResults(model)[0],
    all: () => allResults(model)
  }
})

const mounted = Effect.fnUntraced(function* (spec: AnySpec) {
  const mount = yield* Effect.provide(Mount.make(SpecRegistry.make(spec), "http"), spec.layer)
  return (idempotencyKey?: string, args = {}) =>
    Effect.match(mount.call("pay", args, { idempotencyKey }), {
      onSuccess: () => "ok",
      onFailure: (it) => it.error.code
    })
})

const outcomes = Effect.map(all(AgentStore.use(({ audit }) => audit.list({}))), (records) =>
  records.map(({ outcome }) => outcome).reverse()
)

it("an async service cannot have a preview, unless it says that it writes in the transaction", () => {
  const build = (options?: object) => () =>
    declare(options)
      .permissions(Permission.SignedIn)
      .preview()
      .service(async () => ({}))
  expect(build()).toThrow(/pay: a preview would really write.*inTransaction: true/)
  expect(build({ inTransaction: true })).not.toThrow()
})

describe.each(databases)("$name", (database) => {
  layer(Layer.merge(database.layer, Logger.layer([])), { excludeTestServices: true })((it) => {
    const rule = (name: string, body) => it.effect(name, () => asAda(Effect.scoped(Effect.gen(body))))

    for (const [style, serviceOf] of Object.entries(styles)) {
      /** A spec that counts its writes, and then does `after`. */
      const paying = (after: Write, options?: object) => {
        const count = { writes: 0 }
        const service = serviceOf(() => (count.writes++, after()))
        return { count, spec: declare(options).permissions(Permission.SignedIn).service(service) }
      }

      rule(`${style}: an approved call writes once, with one record of its success`, function* () {
        const { count, spec } = paying(async () => ({}))
        const { agent, provided, told } = yield* inRun(spec)
        const { runId, approvals } = yield* provided(agent.handle("Pay."))
        expect(count.writes).toBe(0)
        yield* provided(agent.decide(approvals[0]!.id, { approve: true }))
        expect((yield* provided(agent.resume(runId))).status).toBe("completed")
        expect([count.writes, told(), yield* outcomes]).toEqual([1, {}, ["approval_required", "ok", "ok"]])
      })

      rule(`${style}: a run that is resumed after its worker stopped does not write again`, function* () {
        const begun = yield* Deferred.make<void>()
        const { count, spec } = paying(() => (Deferred.doneUnsafe(begun, Effect.void), never), { destructive: false })
        const { agent, provided, told } = yield* inRun(spec)
        const started = Effect.tap(agent.fork({ prompt: "Pay." }), Deferred.await(begun))
        const { runId } = yield* provided(Effect.scoped(started))
        yield* provided(agent.resume(runId))
        expect([count.writes, told()]).toMatchObject([1, { error: { code: "outcome_unknown" } }])
      })

      rule(`${style}: a timeout does not say that nothing was changed`, function* () {
        const { count, spec } = paying(() => never, { destructive: false })
        const { agent, provided, told } = yield* inRun(spec, { toolTimeout: "2 seconds" })
        yield* provided(agent.handle("Pay."))
        expect([count.writes, told()]).toMatchObject([1, { error: { code: "outcome_unknown" } }])
      })

      rule(`${style}: a deadlock after the write does not run it again`, function* () {
        const presenter = Presenter.make(Empty, () => deadlock)
        const { count, spec } = paying(async () => ({}), { presenter })
        const call = yield* mounted(spec)
        expect([yield* call("k"), yield* call("k"), count.writes]).toEqual(["outcome_unknown", "outcome_unknown", 1])
      })

      rule(`${style}: an unexpected error leaves the outcome unknown, and its key stays used`, function* () {
        const { count, spec } = paying(() => Promise.reject(new Error("The socket closed.")))
        const call = yield* mounted(spec)
        expect([yield* call("k"), yield* call("k"), count.writes]).toEqual(["outcome_unknown", "outcome_unknown", 1])
        expect(yield* outcomes).toEqual(["outcome_unknown", "outcome_unknown"])
      })

      rule(`${style}: its own refusal is a refusal, and frees the key`, function* () {
        const { count, spec } = paying(() => Promise.reject(new Conflict()))
        const call = yield* mounted(spec)
        expect([yield* call("k"), yield* call("k"), count.writes]).toEqual(["conflict", "conflict", 2])
      })

      rule(`${style}: a double click writes once`, function* () {
        const { count, spec } = paying(() => new Promise((resolve) => setTimeout(resolve, 100, {})))
        const call = yield* mounted(spec)
        const answers = yield* Effect.all([call("k"), call("k"), call("k")], { concurrency: "unbounded" })
        expect([answers, count.writes]).toEqual([["ok", "ok", "ok"], 1])
      })

      rule(`${style}: two calls that race for a locked row write once`, function* () {
        const [sql, table] = [yield* SqlClient, `row_${crypto.randomUUID().slice(0, 8)}`]
        yield* sql`create table ${sql(table)} as select 1 as id`
        let [writes, lookups] = [0, 0]
        // The first call is slow to lock the row again, as when it must wait for a connection.
        const lock = sql`select id from ${sql(table)} for update`
        const spec = declare()
          .instance(() => (++lookups === 3 ? Effect.delay(lock, 150) : lock))
          .permissions(Permission.SignedIn)
          .precondition({ code: "paid", reason: "It is paid.", holds: () => writes === 0 })
          .service(serviceOf(() => new Promise((resolve) => setTimeout(() => resolve({ writes: ++writes }), 300))))
        const call = yield* mounted(spec)
        const answers = yield* Effect.all([call(), call()], { concurrency: "unbounded" })
        expect([answers.toSorted(), writes]).toEqual([["ok", "paid"], 1])
      })

      rule(`${style}: a collision as its start commits repeats no write, and loses no key`, function* () {
        const { count, spec } = paying(async () => ({}))
        const call = yield* mounted(spec)
        yield* collideOnce
        const [first, repeat] = [yield* call("k"), yield* call("k")]
        expect([repeat, count.writes]).toEqual([first, 1])
      })

      rule(`${style}: a caller who leaves frees the store, and the call is audited as unknown`, function* () {
        const begun = yield* Deferred.make<void>()
        const { count, spec } = paying(() => (Deferred.doneUnsafe(begun, Effect.void), never))
        const call = yield* mounted(spec)
        const first = yield* Effect.forkChild(call("k"))
        yield* Effect.andThen(Deferred.await(begun), Fiber.interrupt(first))
        expect([yield* outcomes, yield* call("k"), count.writes]).toEqual([["outcome_unknown"], "outcome_unknown", 1])
      })

      rule(`${style}: with no transaction, an unexpected error leaves the outcome unknown too`, function* () {
        const { count, spec } = paying(() => Promise.reject(new Error("The socket closed.")), { atomic: false })
        const call = yield* mounted(spec)
        expect([yield* call("k"), yield* call("k"), count.writes]).toEqual(["outcome_unknown", "outcome_unknown", 1])
      })

      rule(`${style}: a plan that has it as a step does not say that nothing was changed if it ran`, function* () {
        const { count, spec } = paying(async () => ({}))
        const { agent, provided, all } = yield* inRun(spec, { capabilities: [Plan.make()] }, [{ name: "apply_plan" }])
        const { runId, approvals } = yield* provided(agent.handle("Pay."))
        for (const { id } of approvals)
          yield* provided(Effect.andThen(agent.decide(id, { approve: true }), agent.resume(runId)))
        expect(all().at(-1)).toMatchObject({ error: { code: count.writes > 0 ? "outcome_unknown" : "empty_plan" } })
      })

      rule(`${style}: a bulk call that is refused half way is not said to be undone`, function* () {
        const { count, spec } = paying(async () => (count.writes > 1 ? Promise.reject(new Conflict()) : {}), {
          bulk: true
        })
        const call = yield* mounted(spec)
        expect([yield* call(undefined, { items: [{}, {}, {}] }), count.writes]).toEqual(["outcome_unknown", 2])
      })
    }

    rule("a query that starts only when it is awaited is never started by a preview", function* () {
      let writes = 0
      const query = { ["then".toString()]: (resolve: (row: object) => void) => resolve({ writes: writes++ }) }
      const spec = declare()
        .permissions(Permission.SignedIn)
        .preview()
        .service(() => query)
      const { agent, provided, told } = yield* inRun(spec)
      const { approvals } = yield* provided(agent.handle("Pay."))
      expect([writes, approvals, told()]).toMatchObject([0, [], { error: {} }])
    })

    rule("a plan refuses it, and so does another spec's transaction", function* () {
      let writes = 0
      const spec = declare({ atomic: false })
        .permissions(Permission.SignedIn)
        .service(async () => ({ writes: writes++ }))
      const { agent, provided, told } = yield* inRun(spec, { capabilities: [Plan.make()] })
      yield* provided(agent.handle("Pay."))
      expect(told()).toMatchObject({ error: { code: "not_plannable" } })
      const outer = ServiceSpec()("outer", { description })
        .permissions(Permission.SignedIn)
        .service(() => dispatch(spec, {}))
      const defect = yield* defectOf(provided(Effect.provide(dispatch(outer, {}), outer.layer)))
      expect([defect, writes]).toEqual([expect.stringContaining("pay: its service gives a Promise"), 0])
    })

    rule("one that says it writes in the transaction is run again after a deadlock", function* () {
      let writes = 0
      const presenter = Presenter.make(Empty, () => (writes === 1 ? deadlock : {}))
      const spec = declare({ presenter, inTransaction: true })
        .permissions(Permission.SignedIn)
        .service(async () => ({ writes: writes++ }))
      expect([yield* (yield* mounted(spec))(), writes]).toEqual(["ok", 2])
    })

    if (database !== postgres) return
    rule("its row stays locked while it works", function* () {
      const sql = yield* SqlClient
      yield* sql`create table locks as select 1 as id`
      const [begun, release] = [yield* Deferred.make<void>(), yield* Deferred.make<object>()]
      const spec = declare()
        .instance(() => sql`select id from locks for update`)
        .permissions(Permission.SignedIn)
        .service(async () =>
          Effect.runPromise(Effect.andThen(Deferred.succeed(begun, undefined), Deferred.await(release)))
        )
      const call = yield* Effect.forkChild((yield* mounted(spec))())
      yield* Deferred.await(begun)
      expect(yield* sql`select id from locks for update skip locked`).toEqual([])
      yield* Deferred.succeed(release, {})
      expect(yield* Fiber.join(call)).toBe("ok")
    })
  })
})

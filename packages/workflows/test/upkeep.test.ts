import { Context, Deferred, Effect, Exit, Layer, Schema, Scope, Stream } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Permission, Principal, RowSecurity, ServiceSpec } from "effect-spec-agents"
import { Agent, AgentStore, Attachments, PrincipalResolver, RunLimits, Runs } from "effect-spec-agents/agent"
import { Maintenance } from "effect-spec-agents/store"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
import { AgentDeps, Tool } from "effect-spec-agents/tools"
import { agent, Cluster, human, step, Workflow, Workflows, WorkflowStore } from "effect-spec-agents/workflows"
import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { makeSqlRepository } from "../src/internal/sqlRepository.ts"
import { databases } from "../../store/test/databases.ts"

const Billing = Agent.make("billing", {
  tools: [Tool.make("refund", { description: "Refunds.", destructive: true, handler: () => Effect.succeed("ok") })]
})
const model = scriptedModel(({ results }) => (results.length > 0 ? '{"sum":5}' : { calls: [{ name: "refund" }] }))
const Sum = Schema.Struct({ sum: Schema.Int })
const Refund = Workflow.make("refund", { description: "Refunds.", result: Sum }, () =>
  agent("Refund me", { using: Billing, outputSchema: Sum })
)
const Ask = Workflow.make("ask", { description: "Asks.", args: { text: Schema.String } }, ({ text }) =>
  Effect.asVoid(human(text, Schema.Boolean))
)
/** Its step does what the test has put here. */
let slowWork
const Slow = Workflow.make("slow", { description: "Works." }, () => step("work", {}, () => slowWork))

const stores = [
  { name: "memory", layer: Layer.provideMerge(WorkflowStore.layerMemory, AgentStore.layerMemory) },
  ...databases.map(({ name, layer }) => ({
    name,
    layer: WorkflowStore.layerSql.pipe(Layer.provide(Cluster.layerSingle), Layer.provideMerge(layer))
  }))
]

describe.each(stores)("on $name", ({ name, layer }) => {
  const scope = Scope.makeUnsafe()
  let services
  beforeAll(async () => {
    const resolver = PrincipalResolver.layer((principal) => Effect.succeed({ principal }))
    const app = Layer.provideMerge(Workflows.layer([Refund, Ask, Slow]), [layer, model.layer, resolver])
    services = await Effect.runPromise(Layer.buildWithScope(app, scope))
  })
  afterAll(() => Effect.runPromise(Scope.close(scope, Exit.void)))

  const as = (user) => Effect.provide([layerPrincipal(user), AgentDeps.layer({ user })])
  const test = (body) => () =>
    Effect.gen(body).pipe(as({ id: crypto.randomUUID() }), Effect.provideContext(services), Effect.runPromise)
  const paused = Effect.flatMap(Workflows.start(Refund, {}), ({ id }) => Workflows.settled(id)).pipe(
    Effect.map(({ id, steps: [{ runId, approvalId }] }) => ({ id, runId, approvalId }))
  )

  it(
    "a client that resumes a sub-agent's run follows it, so it keeps its outputSchema",
    test(function* () {
      const { id, runId, approvalId } = yield* paused
      yield* Billing.decide(approvalId, { approve: true })
      const follow = Effect.flatMap(Billing.fork({ runId }, yield* RunLimits), ({ events, result }) =>
        Effect.all([Stream.runCollect(events), result], { concurrency: 2 })
      )
      const [events, run] = yield* Effect.scoped(follow)
      expect(run).toMatchObject({ status: "completed", output: { sum: 5 } })
      expect(events.at(-1)).toMatchObject({ type: "run_finished", run })
      expect(yield* Workflows.result(Refund, id)).toEqual({ sum: 5 })
    })
  )

  it(
    "a branch fails when its paused run is cancelled or deleted, and does not begin again",
    test(function* () {
      const [first, second] = [yield* paused, yield* paused]
      yield* Runs.cancel(first.runId)
      yield* (yield* AgentStore).conversations.remove(second.runId)
      for (const { id } of [first, second]) {
        const ends = Stream.takeUntil(Workflows.events(id), ({ execution: { steps } }) =>
          steps.some(({ approvalId }) => approvalId && ![first.approvalId, second.approvalId].includes(approvalId))
        )
        expect((yield* Stream.runCollect(ends)).at(-1).execution.error).toMatchObject({ code: "cancelled" })
      }
    })
  )

  it(
    "one idempotency key starts one execution, for its owner and its request alone",
    test(function* () {
      const start = (text) => Workflows.start(Ask, { text }, { idempotencyKey: "k" })
      const [first, second] = yield* Effect.all([start("a"), start("a")], { concurrency: 2 })
      expect(second.id).toBe(first.id)
      expect((yield* Effect.flip(start("b")))._tag).toBe("Conflict")
      expect((yield* Workflows.list()).items).toHaveLength(1)
      const others = yield* Effect.forEach(["t1", "t2"], (tenantId) => as({ id: "bob", tenantId })(start("a")))
      expect(new Set([first, ...others].map(({ id }) => id)).size).toBe(3)
    })
  )

  it(
    "a sub-agent's conversation can be read, but is not listed",
    test(function* () {
      const [{ runId }, { conversations }] = [yield* paused, yield* AgentStore]
      expect(yield* (yield* conversations.messages(runId)).count).toBeGreaterThan(0)
      expect(yield* (yield* conversations.list).count).toBe(0)
    })
  )

  if (name === "memory") return

  it(
    "a spec reads executions under a role that has no rights on their tables",
    test(function* () {
      const { id } = yield* Workflows.start(Ask, { text: "Well?" })
      const seen: Array<unknown> = []
      class Look extends ServiceSpec<Look>()("look", { description: "Looks." })
        .permissions(Permission.SignedIn)
        .service(() =>
          Effect.all([Workflows.get(id), Workflows.list()]).pipe(
            Effect.map(([one, { items }]) => void seen.push(one, ...items)),
            Effect.orDie
          )
        ) {}
      const Tenancy = RowSecurity.layer(() => SqlClient.use((sql) => sql`set local role pg_monitor`))
      yield* Effect.provide(Look.dispatch(), Layer.provide(Look.layer, Tenancy))
      expect(seen).toMatchObject([{ id }, { id }])
    })
  )

  it(
    "an execution that waits for an approval is not looked at before that expires",
    test(function* () {
      const { id, approvalId } = yield* paused
      const { expiresAt } = yield* (yield* AgentStore).approvals.get(approvalId)
      const sql = Context.get(services, SqlClient)
      expect(yield* sql`select wake_at from spec_agents_workflow_steps where approval_id = ${approvalId}`).toEqual([
        { wake_at: expiresAt }
      ])
      yield* Workflows.cancel(id)
    })
  )

  it(
    "erasing stops a workflow that is at work, and takes what that stores until it has stopped",
    test(function* () {
      const [sql, { eraseOwner, exportOwner }] = [Context.get(services, SqlClient), yield* Maintenance]
      const [owner, began] = [{ id: (yield* Principal).id, tenantId: undefined }, Deferred.makeUnsafe()]
      const lastWords = Effect.delay(Effect.orDie(Attachments.upload({ name: "late.txt", content: "Late" })), 200)
      slowWork = Effect.ensuring(Effect.andThen(Deferred.succeed(began, 0), Effect.never), lastWords)
      const waits = yield* paused
      yield* Effect.andThen(Workflows.start(Slow, {}), Deferred.await(began))
      expect(yield* eraseOwner(owner)).toMatchObject({ workflow_executions: 2, attachments: 1 })
      expect(yield* Stream.runCollect(exportOwner(owner))).toEqual([])
      expect(yield* sql`select 1 from spec_agents_cluster_messages where entity_id = ${waits.id}`).toEqual([])
    })
  )

  it(
    "erasing stops a workflow whose agent is at work",
    test(function* () {
      const { eraseOwner, exportOwner } = yield* Maintenance
      const [owner, began] = [{ id: (yield* Principal).id, tenantId: undefined }, Deferred.makeUnsafe()]
      const handler = () => Effect.andThen(Deferred.succeed(began, 0), Effect.never)
      const Stuck = Agent.make("stuck", { tools: [Tool.make("refund", { description: "Hangs.", handler })] })
      slowWork = agent("Refund me", { using: Stuck })
      yield* Effect.andThen(Workflows.start(Slow, {}), Deferred.await(began))
      expect(yield* eraseOwner(owner)).toMatchObject({ workflow_executions: 1, runs: 1 })
      expect(yield* Stream.runCollect(exportOwner(owner))).toEqual([])
    })
  )

  it(
    "a step can erase its own owner",
    test(function* () {
      slowWork = (yield* Maintenance).eraseOwner({ id: (yield* Principal).id, tenantId: undefined })
      const { id } = yield* Workflows.start(Slow, {})
      const gone = Effect.flip(Effect.forever(Effect.delay(Workflows.get(id), 50)))
      expect((yield* gone)._tag).toBe("NotFound")
    })
  )

  it(
    "a damaged row fails with its table and key",
    test(function* () {
      const sql = Context.get(services, SqlClient)
      const { id, runId } = yield* paused
      yield* Workflows.cancel(id)
      for (const [table, where, body] of [
        ["spec_agents_workflow_steps", sql`run_id = ${runId}`, '{"kind":"agent"}'],
        ["spec_agents_workflow_executions", sql`id = ${id}`, "{"]
      ]) {
        const [{ key }] = yield* sql`update ${sql(table)} set body = ${body} where ${where} returning key`
        expect(yield* Effect.flip(Workflows.get(id))).toMatchObject({
          _tag: "StoreError",
          message: expect.stringContaining(`${table} where key = ${key} is damaged`)
        })
      }
      yield* sql`delete from spec_agents_workflow_executions where id = ${id}`
    })
  )

  it(
    "pruning deletes ended executions with their conversations and the engine's rows, and keeps open ones",
    test(function* () {
      const [sql, { pruneRuns }] = [Context.get(services, SqlClient), yield* Maintenance]
      const [ended, open] = [yield* paused, yield* paused]
      yield* Billing.decide(ended.approvalId, { approve: true })
      yield* Workflows.result(Refund, ended.id)
      const rows = ({ id, runId }) => sql`
        select 'engine' as kind from spec_agents_cluster_messages where entity_id = ${id}
        union select 'execution' from spec_agents_workflow_executions where id = ${id}
        union select 'talk' from spec_agents_conversations where id = ${runId}`

      yield* pruneRuns({ olderThan: "1 day" })
      expect((yield* pruneRuns({ olderThan: 0, dryRun: true })).workflow_executions).toBeGreaterThan(0)
      expect(yield* rows(ended)).toHaveLength(3)
      yield* pruneRuns({ olderThan: 0, batchSize: 2 })
      expect([(yield* rows(ended)).length, (yield* rows(open)).length]).toEqual([0, 3])
      yield* Billing.decide(open.approvalId, { approve: true })
      expect(yield* Workflows.result(Refund, open.id)).toEqual({ sum: 5 })
    })
  )
})

it("the workflows' repository sends no statement at start-up, since its tables are the store's to migrate", () => {
  const sent: Array<string> = []
  const sql = (text) => Effect.sync(() => sent.push(String(text)))
  Effect.runSync(
    makeSqlRepository.pipe(
      Effect.provideService(SqlClient, { withoutTransforms: () => sql }),
      Effect.provide(AgentStore.layerMemory)
    )
  )
  expect(sent).toEqual([])
})

import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Agent, AgentStore, Notifications, PrincipalResolver, Recovery } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { scriptedModel } from "effect-spec-agents/testing"
import { Tool } from "effect-spec-agents/tools"
import { Workflow, Workflows, WorkflowStore } from "effect-spec-agents/workflows"
import { makeSqlRepository } from "../../workflows/src/internal/sqlRepository.ts"
import { serverUrl, throwawayUrl } from "./databases.ts"
import { eventually, forever } from "./fixtures.ts"

const refund = Tool.make("refund", { description: "Refunds.", destructive: true, handler: () => Effect.void })
const Desk = Agent.make("desk", { tools: [refund] })
const Report = Workflow.make("report", { description: "Reports." }, () => Effect.void)

// The executions are in SQL and the engine in memory, since the cluster's own tables hold nothing for those that wait.
const executions = Layer.effect(
  WorkflowStore,
  Effect.zipWith(WorkflowStore, makeSqlRepository, (store, repository) => ({ ...store, repository }))
).pipe(Layer.provide(WorkflowStore.layerMemory))

const server = Layer.mergeAll(
  Recovery.layer([Desk]),
  Workflows.layer([Report]),
  Notifications.layer({ name: "hook", link: "https://example.com", deliver: () => {} })
).pipe(
  Layer.provide([
    executions,
    scriptedModel([]).layer,
    PrincipalResolver.layer((principal) => Effect.succeed({ principal }))
  ])
)

/** Gives each of these owners a routine, a run that waits for an approval, a waiting execution and a notification to retry. */
const fill = (from: number, to: number) =>
  SqlClient.use(
    (sql) => sql`
      with owners as (select n, n::text as id from generate_series(${from}::int, ${to}::int) n),
      conversations as (
        insert into spec_agents_conversations (tenant_id, owner_id, id, agent, metadata, created_at, updated_at)
        select '', id, id, 'desk', '{}', 0, 0 from owners returning key, id),
      runs as (
        insert into spec_agents_runs
          (conversation_key, tenant_id, owner_id, id, agent, first_seq, status, epoch, lease_until, body, created_at)
        select key, '', id, id, 'desk', 1, 'awaiting_approval', 1, 0, '{}', 0 from conversations returning key, id),
      approvals as (
        insert into spec_agents_approvals
          (run_key, tenant_id, owner_id, id, call_id, agent, tool, decider, status, body, created_at, expires_at)
        select key, '', id, id, id, 'desk', 'refund', 'owner', 'pending', '{}', 0, ${forever}::float8 + key from runs),
      executions as (
        insert into spec_agents_workflow_executions
          (id, tenant_id, owner_id, status, turn, tries, version, is_due, metadata, body)
        select id, '', id, 'waiting', 1, 0, 1, false, '{}', '{}' from owners where n % 10 = 0),
      notifications as (
        insert into spec_agents_notifications (tenant_id, owner_id, id, destination, body, due_at, created_at)
        select '', id, id, 'hook', '{}', ${forever}::float8 + n, 0 from owners where n % 10 = 0)
      insert into spec_agents_routines (tenant_id, owner_id, id, name, kind, target, body, next_at, due_at, created_at)
      select '', id, id, 'daily', (array['agent', 'workflow'])[n % 2 + 1], (array['desk', 'report'])[n % 2 + 1], '{}',
        ${forever}::float8 + n, ${forever}::float8 + n, 0
      from owners`
  ).pipe(Effect.andThen(SqlClient.use((sql) => sql`analyze`)))

/** The rows and index entries that the pool's one connection has read so far. */
const rowsRead = Effect.gen(function* () {
  const sql = yield* SqlClient
  yield* sql`select pg_stat_force_next_flush()`
  const [{ read }] = yield* sql`
    select ((select sum(seq_tup_read) from pg_stat_user_tables) + (select sum(idx_tup_read) from pg_stat_user_indexes))::int as read`
  return read
})

let looks = 0

/** What a server reads from its start until its slowest poll, that of lapsed approvals, has been made once. */
const readWhileIdle = Effect.gen(function* () {
  const [store, before, looksBefore] = [yield* AgentStore, yield* rowsRead, looks]
  const expire = Effect.andThen(
    store.approvals.expire,
    Effect.sync(() => looks++)
  )
  yield* Layer.build(Layer.fresh(server)).pipe(
    Effect.provideService(AgentStore, { ...store, approvals: { ...store.approvals, expire } }),
    Effect.andThen(eventually(Effect.void, () => looks > looksBefore)),
    Effect.scoped
  )
  return (yield* rowsRead) - before
})

it.effect.skipIf(!serverUrl)(
  "an idle server reads no more rows with 100,000 routines and waiting approvals than with 1,000",
  () =>
    Effect.gen(function* () {
      yield* fill(1, 1000)
      const few = yield* readWhileIdle
      yield* fill(1001, 100_000)
      const many = yield* readWhileIdle
      expect(many).toBeLessThanOrEqual(few)
      expect(many).toBeLessThan(100)
    }).pipe(
      Effect.provide(Layer.unwrap(Effect.map(throwawayUrl, (url) => Store.layerPostgres({ url, maxConnections: 1 }))))
    ),
  300_000
)

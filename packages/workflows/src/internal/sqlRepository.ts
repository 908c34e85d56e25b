import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { SqlClient } from "effect/sql/SqlClient"
import type { Fragment } from "effect/sql/Statement"
import { RowSecurity } from "effect-spec-agents"
import type { Owner } from "#agent"
import { AgentStore } from "effect-spec-agents/agent"
import { fromText, inSchema, insertNotices, matching, queryFailed, reader, toText } from "#store"
import { Entry, ExecutionRecord, isOpen, type WorkflowRepository } from "./records.ts"

interface Row extends Pick<ExecutionRecord, "id" | "status" | "turn" | "tries" | "version"> {
  readonly tenant_id: string
  readonly owner_id: string
  readonly metadata: string
  readonly body: string
}

const executionRows = reader(ExecutionRecord, {
  table: "spec_agents_workflow_executions",
  key: ["key"],
  columns: "id, tenant_id, owner_id, status, turn, tries, version, metadata, body",
  toRecord: ({ id, status, turn, tries, version, ...row }: Row) => ({
    ...JSON.parse(row.metadata),
    ...JSON.parse(row.body),
    owner: { tenantId: fromText(row.tenant_id), id: fromText(row.owner_id) },
    id,
    status,
    turn,
    tries,
    version
  })
})

const entryRows = reader(Entry, {
  table: "spec_agents_workflow_steps",
  key: ["key"],
  columns: "body",
  toRecord: ({ body }: Pick<Row, "body">) => JSON.parse(body)
})

const { columns } = executionRows

const leaseMillis = 30_000

const stored = <A, R>(query: Effect.Effect<A, Error, R>) =>
  Effect.mapError(RowSecurity.withLoginRole(query), queryFailed)
const all = (query: Effect.Effect<ReadonlyArray<Row>, Error>) => Effect.flatMap(stored(query), executionRows.decodeAll)
const first = (query: Effect.Effect<ReadonlyArray<Row>, Error>) => Effect.map(all(query), (records) => records.at(0))
const changed = (query: Effect.Effect<ReadonlyArray<unknown>, Error>) =>
  Effect.map(stored(query), ({ length }) => length > 0)

type SqlStore = SqlClient | AgentStore

export const makeSqlRepository: Effect.Effect<WorkflowRepository, never, SqlStore> = Effect.gen(function* () {
  const sql = inSchema((yield* SqlClient).withoutTransforms(), (yield* AgentStore).schema)
  const [executions, steps] = [sql("spec_agents_workflow_executions"), sql("spec_agents_workflow_steps")]
  const leases = sql("spec_agents_workflow_leases")
  const keyOf = (id: string) => sql`(select key from ${executions} where id = ${toText(id)})`
  const open = (id: string, turn?: number) =>
    sql`id = ${toText(id)} and status in ('running', 'waiting') and ${turn === undefined ? sql`true` : sql`turn = ${turn}`}`
  const own = ({ tenantId, id }: Owner) => sql`tenant_id = ${toText(tenantId)} and owner_id = ${toText(id)}`
  const count = (where: Fragment) =>
    stored(sql<{ total: number }>`select count(*)::float8 as total from ${executions} where ${where}`).pipe(
      Effect.map(([row]) => row!.total)
    )
  // The lock makes a decision come either before this read, or after the step is there for the trigger to find.
  const wakeAt = ({ approvalId }: Entry) =>
    approvalId === undefined
      ? sql`null::float8`
      : sql`coalesce((
          select expires_at from spec_agents_approvals
          where id = ${approvalId} and tenant_id = held.tenant_id and status = 'pending' for share), 0)`

  return {
    create: ({ id, owner, workflow, revision, args, label, createdAt }, key) =>
      changed(sql`
        insert into ${executions}
          (id, tenant_id, owner_id, status, turn, tries, version, is_due, request_key, metadata, body)
        values (${id}, ${toText(owner.tenantId)}, ${toText(owner.id)}, 'running', 0, 0, 1, true, ${key ?? null},
          ${JSON.stringify({ workflow, revision, args, label, createdAt })}, '{}')
        on conflict do nothing returning 1`),

    byKey: (key) => first(sql<Row>`select ${columns} from ${executions} where request_key = ${key}`),

    get: (id) => first(sql<Row>`select ${columns} from ${executions} where id = ${toText(id)}`),

    entries: (id) =>
      stored(sql<Pick<Row, "body">>`
        select ${entryRows.columns} from ${steps}
        where execution_key = ${keyOf(id)} order by key`).pipe(Effect.flatMap(entryRows.decodeAll)),

    list: (owner) => ({
      count: count(own(owner)),
      slice: ({ offset, limit }) =>
        all(sql<Row>`
          select ${columns} from ${executions} where ${own(owner)} order by key desc limit ${limit} offset ${offset}`)
    }),

    search: (tenantId, { ownerId, workflow, status, ...period }) => {
      const texts = {
        tenant_id: tenantId,
        owner_id: ownerId,
        workflow_name: workflow,
        status: status === "blocked" ? "waiting" : status
      }
      const block = status === "blocked" ? sql`body <> '{}'` : status === "waiting" ? sql`body = '{}'` : sql`true`
      const where = sql`${matching(sql, texts, "begun_at", period)} and ${block}`
      return {
        count: count(where),
        slice: ({ offset, limit }) =>
          all(sql<Row>`
            select ${columns} from ${executions} where ${where}
            order by begun_at desc, key desc limit ${limit} offset ${offset}`)
      }
    },

    running: (owner) => count(sql`${own(owner)} and status = 'running'`),

    begin: (id) =>
      Effect.flatMap(Clock.currentTimeMillis, (now) =>
        first(sql<Row>`
          with begun as (
            update ${executions}
            set status = 'running', turn = turn + 1, tries = tries + 1, version = version + 1, is_due = false
            where ${open(id)} returning *),
          woken as (
            update ${steps} set wake_at = null where execution_key = (select key from begun) and wake_at <= ${now}),
          leased as (insert into ${leases} select key, turn, ${now + leaseMillis}::float8 from begun)
          select ${columns} from begun`)
      ),

    renew: (id, turn) =>
      Effect.flatMap(Clock.currentTimeMillis, (now) =>
        changed(sql`
          with renewed as (
            update ${leases} set lease_until = ${now + leaseMillis} where execution_key = ${keyOf(id)} and turn = ${turn})
          select 1 from ${executions} where ${open(id, turn)}`)
      ),

    release: (id, turn) =>
      Effect.flatMap(Clock.currentTimeMillis, (now) =>
        Effect.asVoid(
          stored(sql`
            delete from ${leases} where execution_key = ${keyOf(id)} and (turn = ${turn} or lease_until <= ${now})`)
        )
      ),

    put: Effect.fnUntraced(function* (id, turn, entry, notices = []) {
      const told = insertNotices(sql, notices, yield* Clock.currentTimeMillis, sql`exists (select from held)`)
      return yield* changed(sql`
        with held as (
          update ${executions} set tries = 0, version = version + 1 where ${open(id, turn)} returning key, tenant_id)
          ${notices.length > 0 ? sql`, told as (${told})` : sql``}
        insert into ${steps} (execution_key, id, status, run_id, approval_id, wake_at, body)
        select key, ${entry.id}, ${entry.status}, ${entry.runId ?? null}::text, ${entry.approvalId ?? null}::text,
          ${wakeAt(entry)}, ${JSON.stringify(entry)}
        from held
        on conflict (execution_key, id) do update set status = excluded.status, run_id = excluded.run_id,
          approval_id = excluded.approval_id, wake_at = excluded.wake_at, body = excluded.body
        returning 1`)
    }),

    answer: (id, entry) =>
      changed(sql`
        with answered as (
          update ${steps} set status = ${entry.status}, body = ${JSON.stringify(entry)}
          where execution_key = (select key from ${executions} where ${open(id)} for no key update)
            and id = ${entry.id} and status = 'waiting'
          returning execution_key)
        update ${executions} set status = 'running', is_due = true, version = version + 1
        where key = (select execution_key from answered) returning 1`),

    settle: (id, turn, { status, ...body }) =>
      changed(
        isOpen({ status })
          ? sql`
            update ${executions}
            set status = case when is_due then 'running' else ${status} end, body = ${JSON.stringify(body)},
              tries = 0, version = version + 1
            where ${open(id, turn)} returning 1`
          : sql`
            with ended as (
              update ${executions}
              set status = ${status}, body = ${JSON.stringify(body)}, is_due = false, version = version + 1,
                ended_at = ${body.endedAt ?? null}
              where ${open(id, turn)} returning key),
            unwatched as (
              update ${steps} set approval_id = null, wake_at = null
              where execution_key = (select key from ended) and approval_id is not null)
            select 1 from ended`
      ),

    due: Effect.flatMap(Clock.currentTimeMillis, (now) =>
      stored(sql<Pick<Row, "id" | "turn">>`
        select id, turn from ${executions} where is_due
        union
        select e.id, e.turn from ${steps} s, lateral (
          select id, turn from ${executions} where key = s.execution_key and status = 'waiting' limit 1) e
        where s.wake_at <= ${now}`)
    ),

    blocked: stored(sql<Pick<Row, "id" | "turn">>`
      select id, turn from ${executions} where status = 'waiting' and body <> '{}'`)
  }
})

import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { Fragment } from "effect/sql/Statement"
import type { SpendDimension } from "effect-spec-agents/agent"
import type { Usage } from "effect-spec-agents/tools"
import { type Balance, Spend, type SpendRepository, SpendTotal } from "#agent"
import { fromText, toText } from "../query/columns.ts"
import { frequent } from "../query/prepared.ts"
import { reader } from "../query/reader.ts"
import { insertNotices } from "./outbox.ts"
import { type Caller, insertIf, page, scoped, transaction } from "../query/statements.ts"

const figuresOf = ({ status, usage, usd }: Spend) => ({
  status,
  input_tokens: usage.inputTokens,
  cache_read_tokens: usage.cacheReadTokens,
  cache_write_tokens: usage.cacheWriteTokens,
  output_tokens: usage.outputTokens,
  usd
})

const rowOf = ({ tenant, owner }: Caller, spend: Spend) => ({
  tenant_id: tenant,
  owner_id: owner,
  id: toText(spend.id),
  run_id: toText(spend.runId),
  agent: toText(spend.agent),
  step: spend.step,
  provider: toText(spend.provider),
  model: toText(spend.model),
  created_at: spend.createdAt,
  ...figuresOf(spend)
})

/** Adds calls that no budget covers, if `condition` holds. */
export const insertSpend = (
  sql: SqlClient,
  caller: Caller,
  calls: ReadonlyArray<Spend>,
  condition: Fragment
): Fragment => {
  const rows = calls.map((spend) => rowOf(caller, spend))
  return insertIf(sql, "spec_agents_spend", rows, condition)
}

type Row = ReturnType<typeof rowOf>
type TokenColumns = Pick<Row, Extract<keyof Row, `${string}_tokens`>>
type TotalRow = TokenColumns & Record<SpendDimension, string> & { calls: number; unpriced: number; usd: number }

const usageOf = (row: TokenColumns): Usage => ({
  inputTokens: row.input_tokens,
  cacheReadTokens: row.cache_read_tokens,
  cacheWriteTokens: row.cache_write_tokens,
  outputTokens: row.output_tokens
})

const tokenColumns = ["input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"]

const spendRows = reader(Spend, {
  table: "spec_agents_spend",
  key: ["key"],
  columns: `id, run_id, agent, step, provider, model, status, ${tokenColumns.join(", ")}, usd, created_at`,
  toRecord: (row: Row) => ({
    id: fromText(row.id),
    runId: fromText(row.run_id),
    agent: fromText(row.agent),
    step: row.step,
    provider: fromText(row.provider),
    model: fromText(row.model),
    status: row.status,
    usage: usageOf(row),
    usd: row.usd,
    createdAt: row.created_at
  })
})

const dimensions: Record<SpendDimension, string> = {
  day: "to_char(date '1970-01-01' + floor(created_at / 86400000)::integer, 'YYYY-MM-DD')",
  model: "provider || ':' || model",
  agent: "agent",
  run: "run_id",
  principal: "owner_id"
}

/** Rolls a reservation back. */
class Short extends Data.TaggedError("Short")<{ readonly accounts: ReadonlyArray<string> }> {}

// Accounts are locked in the order of their ids, so that two calls never wait for each other.
export const makeSpend = (sql: SqlClient): SpendRepository => {
  const ofRun = ({ tenant, owner }: Caller, runId: string) =>
    sql`run_id = ${toText(runId)} and tenant_id = ${tenant} and owner_id = ${owner}`

  return {
    record: (spend) =>
      scoped((caller) => {
        const known = sql`select from spec_agents_spend where ${ofRun(caller, spend.runId)} and id = ${toText(spend.id)}`
        return Effect.asVoid(sql`${insertSpend(sql, caller, [spend], sql`not exists (${known})`)}`)
      }),

    reserve: (spend, holds) =>
      scoped((caller) => {
        const accounts = holds.map(({ account: { id, owner }, amount }) => ({
          id: toText(id),
          tenant_id: toText(owner.tenantId),
          owner_id: toText(owner.id),
          used: amount
        }))
        const row = { ...rowOf(caller, spend), holds: Object.fromEntries(accounts.map(({ id, used }) => [id, used])) }
        const columns = sql.csv(Object.keys(row))
        return sql<{ id: string; used: number }>`
          with call as (
            insert into spec_agents_spend (${columns})
            select ${columns} from json_populate_record(null::spec_agents_spend, ${JSON.stringify(row)}::text::json))
          insert into spec_agents_budgets as account (id, tenant_id, owner_id, used)
          select id, tenant_id, owner_id, used
          from json_populate_recordset(null::spec_agents_budgets, ${JSON.stringify(accounts)}::text::json) order by id
          on conflict (id) do update set used = account.used + excluded.used
          returning id, used`.pipe(
          Effect.flatMap((rows) => {
            const used = new Map(rows.map(({ id, used }) => [fromText(id), used]))
            const short = holds.filter(({ account, limit }) => used.get(account.id)! > limit)
            return short.length > 0
              ? Effect.fail(new Short({ accounts: short.map(({ account }) => account.id) }))
              : Effect.succeed([])
          }),
          transaction(sql),
          frequent,
          Effect.catchTag("Short", ({ accounts }) => Effect.succeed(accounts))
        )
      }),

    reached: ({ account: { id, owner }, limit }, notice) =>
      scoped(({ now }) =>
        sql`
          with marked as (
            insert into spec_agents_budgets as account (id, tenant_id, owner_id, used, reached)
            values (${toText(id)}, ${toText(owner.tenantId)}, ${toText(owner.id)}, 0, ${limit})
            on conflict (id) do update set reached = excluded.reached
            where account.reached is distinct from excluded.reached returning 1)
          ${insertNotices(sql, [notice], now, sql`exists (select from marked)`)}`.pipe(Effect.asVoid, transaction(sql))
      ),

    settle: (spend, differences) =>
      scoped((caller) => {
        const changes = JSON.stringify([...differences].map(([id, difference]) => ({ id: toText(id), difference })))
        return sql`
          with call as (
            update spec_agents_spend set ${sql.update(figuresOf(spend))}, holds = null
            where ${ofRun(caller, spend.runId)} and id = ${toText(spend.id)} returning 1),
          locked as (
            select account.id, difference from spec_agents_budgets as account
            join json_to_recordset(${changes}::text::json) as change (id text, difference float8) on change.id = account.id
            where exists (select from call) order by account.id for no key update of account)
          update spec_agents_budgets as account set used = account.used + difference
          from locked where locked.id = account.id`.pipe(Effect.asVoid, transaction(sql))
      }),

    recover: (runId) =>
      scoped((caller) =>
        Effect.asVoid(sql`
          update spec_agents_spend set status = 'estimated', holds = null
          where ${ofRun(caller, runId)} and status = 'reserved'`)
      ),

    balance: (id) =>
      scoped(() =>
        sql<Balance>`
          select coalesce((select used from spec_agents_budgets where id = ${toText(id)}), 0) as used,
            coalesce(sum((holds ->> ${toText(id)}::text)::float8), 0) as reserved
          from spec_agents_spend where status = 'reserved'`.pipe(Effect.map(([balance]) => ({ ...balance! })))
      ),

    fullest: ({ idStart, idEnd, limit }, count) =>
      scoped(({ tenant }) =>
        sql<{ owner_id: string; used: number; is_reached: boolean }>`
          select owner_id, used, reached is not distinct from ${limit}::float8 as is_reached from spec_agents_budgets
          where tenant_id = ${tenant} and starts_with(id, ${toText(idStart)})
            and starts_with(reverse(id), reverse(${toText(idEnd)}::text))
          order by is_reached desc, used desc, owner_id limit ${count}`.pipe(
          Effect.map((rows) =>
            rows.map((row) => ({ ownerId: fromText(row.owner_id), used: row.used, isReached: row.is_reached }))
          )
        )
      ),

    ofRun: (runId) =>
      scoped((caller) =>
        sql<Row>`
          select ${spendRows.columns} from spec_agents_spend where ${ofRun(caller, runId)} order by key`.pipe(
          Effect.flatMap(spendRows.decodeAll)
        )
      ),

    totals: ({ by: asked = [], scope, since, until }) =>
      scoped(({ tenant, owner }) => {
        const by = [...new Set(asked)]
        const groups = by.map((name) => dimensions[name])
        const conditions = [
          sql`tenant_id = ${tenant} and status <> 'reserved'`,
          scope !== "tenant" && sql`owner_id = ${owner}`,
          since !== undefined && sql`created_at >= ${since}`,
          until !== undefined && sql`created_at < ${until}`
        ]
        const columns = [
          ...by.map((name) => `${dimensions[name]} as "${name}"`),
          ...tokenColumns.map((column) => `sum(${column}) as ${column}`),
          "count(*)::float8 as calls",
          "(count(*) - count(usd))::float8 as unpriced",
          "coalesce(sum(round(usd * 1e9)), 0) / 1e9::float8 as usd"
        ]
        const totals = sql`(
          select ${sql.csv(columns)} from spec_agents_spend
          where ${sql.and(conditions.filter((condition) => condition !== false))}
          group by ${sql.literal(groups.join(", ") || "()")} having count(*) > 0) as totals`
        const toRecord = (row: TotalRow): SpendTotal => ({
          ...Object.fromEntries(by.map((name) => [name, fromText(row[name])])),
          calls: row.calls,
          unpricedCalls: row.unpriced,
          usage: usageOf(row),
          usd: row.usd
        })
        const order = sql`${sql.literal(by.map((name) => `"${name}"`).join(", ") || "calls")}`
        const rows = reader(SpendTotal, { table: "spec_agents_spend", key: by, columns: "totals.*", toRecord })
        return Effect.succeed(page(sql, rows, totals, order))
      })
  }
}

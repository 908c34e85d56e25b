import { json, text } from "node:stream/consumers"
import { setTimeout as sleep } from "node:timers/promises"
import { Effect, ManagedRuntime } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import type { Run } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { each, type Setting, startDesk } from "./rig.ts"

/** The tables of a waiting run, parents first, with the keys that a copy must change. */
const tables = {
  conversations: ["key"],
  messages: ["conversation_key"],
  runs: ["key", "conversation_key"],
  steps: ["run_key"],
  events: ["run_key"],
  approvals: ["key", "run_key"]
}

const copyToTenants = (table: string, keys: ReadonlyArray<string>, copies: number) => `
  insert into spec_agents_${table} overriding system value
  select copy.* from spec_agents_${table} original, generate_series(1, ${copies}) n,
    jsonb_populate_record(original, jsonb_build_object(
      'tenant_id', 'copy-' || n, ${keys.map((key) => `'${key}', original.${key} + n * 1000000`)})) copy`

const totals = `
  select
    (select coalesce(sum(calls), 0)::float8 from pg_stat_statements where query not like '%pg_stat_%') as statements,
    (select sum(seq_tup_read) from pg_stat_user_tables)::float8
      + (select sum(idx_tup_read) from pg_stat_user_indexes)::float8 as rows`

/** Measures an idle server with a few runs waiting for approval, and again with very many. */
export const waiting = async (setting: Setting): Promise<void> => {
  const { check, isShort, databaseUrl: url } = setting
  const [real, copies, seconds] = isShort ? [200, 49, 3] : [2000, 49, 10]
  const desk = await startDesk(setting, async function* ({ results }) {
    yield results.length === 0 ? { tool: "refund", arguments: {} } : "Refunded."
  })
  const database = ManagedRuntime.make(Store.layerPostgres({ url, maxConnections: 1 }))
  const query = <Row extends object>(statement: string) =>
    database.runPromise(Effect.flatMap(SqlClient, (sql) => sql.unsafe<Row>(statement)))
  const pause = (count: number) => each(count, 20, () => desk.run({ user: "customer" }, "Refund me."))

  const idle = async () => {
    // PostgreSQL takes up to ten seconds to count what a connection read before it fell idle.
    await sleep(11_000)
    const [from] = await query<{ statements: number; rows: number }>(totals)
    await sleep(seconds * 1000)
    const [to] = await query<{ statements: number; rows: number }>(totals)
    const [{ runs }] = (await query(
      "select count(*)::int as runs from spec_agents_runs where status = 'awaiting_approval'"
    )) as [{ runs: number }]
    const [statements, rows] = [(to!.statements - from!.statements) / seconds, (to!.rows - from!.rows) / seconds]
    const { heap } = await desk.memory()
    const cost = `${heap.toFixed(1)} MB of heap; each second, ${statements.toFixed(1)} statements read ${rows.toFixed(0)} rows`
    console.log(`        ${runs} runs waiting: ${cost}`)
    return { runs, heap, statements, rows }
  }

  await query("create extension pg_stat_statements")
  const [first] = await pause(real / 2)
  const few = await idle()
  await pause(real / 2)
  for (const [table, keys] of Object.entries(tables)) await query(copyToTenants(table, keys, copies))
  await query("analyze")
  const many = await idle()

  check(many.runs === real * (copies + 1), `${real} were started over HTTP, and the rest are copies of their rows`)
  check(many.heap - few.heap < 3, `The heap grew by ${(many.heap - few.heap).toFixed(1)} MB`)
  check(many.statements <= 3 && many.rows <= few.rows + 10, "Polling is no more than it was")

  const owner = { user: "customer", tenant: `copy-${copies}` }
  const status = async () => ((await json(await desk.send(owner, `/runs/${first!.runId}`))) as Run).status
  await text(await desk.send(owner, `/approvals/${first!.approvals[0]!.id}`, { approve: true }))
  const decided = performance.now()
  while ((await status()) !== "completed" && performance.now() - decided < 60_000) await sleep(50)
  const took = ((performance.now() - decided) / 1000).toFixed(1)
  check((await status()) === "completed", `One of the copies was approved, and went on to its end in ${took} s`)
  desk.stop()
  await database.dispose()
}

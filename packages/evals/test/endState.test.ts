import { beforeAll, describe, expect, it } from "vitest"
import type { Case, Trial } from "effect-spec-agents/evals"
import { byCase, call, doing, servers, type Sketch, suiteOf, tables, trialsOf } from "./shop.ts"

const place = (item: string, ...parts: Array<string>) => call("place", { item, parts })
const setParts = (id: number, ...parts: Array<string>) => call("set_parts", { id, parts })
const sql = (text: string) => call("sql", { text })
const cancel = (id: number) => call("cancel", { id })
const against = (state: Case.Calls, ...made: Array<Case.Call>): Sketch => ({ user: doing(...made), expect: { state } })

const two = [place("desk", "top", "leg"), place("desk", "top", "drawer")]
const one = [place("desk", "top")]

const passing = {
  "ids and times that were generated, also in JSON and without a foreign key": against(
    one,
    sql("select nextval('orders_id_seq')"),
    ...one
  ),
  "the same rows made in another order": against(two, two[1]!, two[0]!),
  "a list that is written again as it was": against([], setParts(1, "shade", "bulb")),
  "a change that is taken back": against([], cancel(1), sql("update orders set status = 'open'")),
  "a change to what is ignored": against([], sql("update orders set code = 'z'"), sql("delete from audits")),
  "a reference that names an id which it made": against(
    [place("desk"), setParts(3, "top")],
    place("desk"),
    setParts(3, "top")
  ),
  "starting data with ids of its own": { ...against([cancel(3)], cancel(3)), given: [place("desk"), place("desk")] }
}

const failing = {
  "another value": against(one, place("desk", "leg")),
  "a write too few to a row that the reference made": against([...one, cancel(3)], ...one),
  "a write too few": against(two, two[0]!),
  "a write too many": against([], cancel(1)),
  "the twin of the right row": against([cancel(1)], cancel(2)),
  "the twin of the right row of the starting data": { ...against([cancel(3)], cancel(4)), given: [...one, ...one] },
  "the right parts on the wrong new orders": against(
    [place("desk", "top"), place("chair", "leg")],
    place("desk", "leg"),
    place("chair", "top")
  ),
  "a list in another order": against([], setParts(1, "bulb", "shade")),
  "a generated time at another distance": against(one, call("place", { item: "desk", parts: ["top"], days: 8 })),
  "one of two equal rows gone": against([], sql("delete from visits where ctid = (select min(ctid) from visits)")),
  "a truncated table": against([], sql("truncate visits")),
  "a number that differs past a double's digits": against(
    [sql("update visits set count = 10000000000000000001")],
    sql("update visits set count = 10000000000000000002")
  )
}

describe.each(servers)("on $name", ({ env }) => {
  let trials: Record<string, Trial>
  beforeAll(async () => {
    const { setup } = suiteOf({})
    const options = {
      setup: `${setup} create table audits as select 1 as n`,
      ignore: ["orders.code", "audits"],
      ordered: { "lines.id": "order_id" }
    }
    trials = await byCase(suiteOf({ ...passing, ...failing }, options), { concurrency: 3 }, env)
  }, 300_000)

  it.each(Object.keys(passing))("the end state is equal with %s", (id) => {
    expect(trials[id]).toMatchObject({ status: "passed", verdicts: [{ grader: "state", passed: true }] })
  })

  it.each(Object.keys(failing))("the end state differs with %s", (id) => {
    expect(trials[id]).toMatchObject({ status: "failed", verdicts: [{ grader: "state", passed: false }] })
  })

  it("a changed row is shown beside the expected one, which differs only where it matters", () => {
    const [{ table, expected, actual }, ...others] = trials["another value"]!.verdicts[0]!.differences as [never]
    expect([table, others]).toEqual(["lines", []])
    expect(actual).toMatchObject({ part: "leg" })
    expect(expected).toEqual({ ...(actual as object), part: "top" })
  })

  it("each trial begins with the same rows, ids and tables, whatever the one before it did", async () => {
    const seen: Array<unknown> = []
    const look: Case.Calls = async ({ query }) =>
      seen.push([
        await query("select * from orders"),
        await query("select * from lines"),
        await query("select page from visits"),
        await query("select sum(n)::text, count(*)::int from many"),
        await query("select nspname::text from pg_namespace where nspname = 'more'"),
        await query("select name from pg_prepared_statements where from_sql"),
        await query("select current_setting('lock_timeout')"),
        await query("select nextval('orders_id_seq')::int, count(*)::int from spec_agents_runs")
      ])
    const wrecking = [
      doing(place("desk", "top"), cancel(1), cancel(3), setParts(1, "x"), sql("delete from visits")),
      doing(sql("update orders set item = 'x'"), sql("update orders set item = 'lamp' where id = 1")),
      doing(
        sql("update many set n = 0 where n < 9"),
        sql("delete from many where n > 990"),
        sql("insert into many values (7)")
      ),
      doing(sql("set session_replication_role = replica"), sql("delete from lines where id = 1")),
      doing(sql("set lock_timeout = 1234"), sql("prepare mine as select 1")),
      doing(sql("deallocate all"), cancel(1)),
      doing(sql("create schema more")),
      doing(sql("alter table orders add column more int")),
      "Nothing."
    ]
    const suite = suiteOf(Object.fromEntries(wrecking.map((user) => [user, { given: look, user }])), {
      setup: `${tables} create table many as select generate_series(1, 1200) as n; set lock_timeout = 99`,
      expect: { noRefusals: true }
    })
    const statuses = (await trialsOf(suite, { concurrency: 1 }, env)).map(({ status }) => status)
    expect(statuses).toEqual(wrecking.map(() => "passed"))
    expect(seen).toEqual(wrecking.map(() => seen[0]))
  })

  it("a statement that fails says why, whether it was prepared or not, and the next one works", async () => {
    const given: Case.Calls = async ({ query }) => {
      for (const table of ["orders", "spec_agents_migrations"]) {
        const divide = (by: number) => query(`select 6 / $1::int as n from ${table} limit 1`, [by])
        await expect(query(`select nothing from ${table}`)).rejects.toThrow('"nothing" does not exist')
        await expect(divide(0)).rejects.toThrow("division by zero")
        expect([await divide(2), await divide(3)]).toEqual([[{ n: 3 }], [{ n: 2 }]])
      }
    }
    expect(await trialsOf(suiteOf({ a: { given, user: "Hi." } }), {}, env)).toMatchObject([{ status: "passed" }])
  })

  it("a copy is used again, but not one with a materialized view, whose changes no trigger sees", async () => {
    const user = doing(cancel(1), sql("refresh materialized view concurrently statuses"))
    const view =
      "create materialized view statuses as select id, status from orders; create unique index on statuses (id)"
    const given: Case.Calls = async ({ query }) =>
      expect(await query("select from statuses where status = 'open'")).toHaveLength(2)
    const suite = suiteOf({ a: { given, user, expect: { noRefusals: true } } }, { setup: tables + view, trials: 2 })
    expect(await trialsOf(suite, { concurrency: 1 }, env)).toMatchObject([{ status: "passed" }, { status: "passed" }])

    // Only a row that was put back has been written twice.
    const writers = new Set<string>()
    const note: Case.Calls = async ({ query }) =>
      writers.add(JSON.stringify(await query("select xmin::text from orders where id = 1")))
    await trialsOf(suiteOf({ a: { given: note, user: doing(cancel(1)) } }, { trials: 2 }), { concurrency: 1 }, env)
    expect(writers.size).toBe(2)
  })
})

it("a misspelt table or column stops the run", async () => {
  await expect(trialsOf(suiteOf({ a: { user: "Hi." } }, { ignore: ["orders.cod"] }))).rejects.toThrow('"orders.cod"')
})

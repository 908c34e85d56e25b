import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import { type AuditRepository, loosely } from "#agent"
import { auditRows, insertAudit, subjectKey } from "./auditRows.ts"
import { closeLapsed } from "./closing.ts"
import { fromText } from "../query/columns.ts"
import { matching } from "../query/filters.ts"
import { frequent } from "../query/prepared.ts"
import { page, scoped, standalone } from "../query/statements.ts"

/**
 * The condition for the tenant's records whose `column` passes a test. A log has few names and outcomes, so it hops from
 * one to the next through the column's index, and reads no more of a long log than of a short one.
 */
const passing = (sql: SqlClient, tenant: string, column: "name" | "outcome", passes: (text: string) => boolean) => {
  const least = sql`select min(${sql(column)}) from spec_agents_audit where tenant_id = ${tenant}`
  const known = sql<{ value: string }>`
    with recursive hops (value) as (
      ${least}
      union all
      select (${least} and ${sql(column)} > hops.value) from hops where value is not null)
    select value from hops where value is not null`
  return Effect.map(known, (rows) => {
    const values = rows.map(({ value }) => value).filter((value) => passes(loosely(fromText(value))))
    return sql.in(column, values)
  })
}

export const makeAudit = (sql: SqlClient): AuditRepository => ({
  append: (record) => Effect.asVoid(standalone(frequent(sql`${insertAudit(sql, [record], sql`true`)}`))),

  list: ({ ownerId, name, nameContains, outcome, outcomeLike, transport, runId, approvalId, subject, ...period }) =>
    scoped(
      Effect.fnUntraced(function* ({ tenant }) {
        yield* closeLapsed(sql, sql`tenant_id = ${tenant}`)
        const texts = { owner_id: ownerId, name, outcome, transport, run_id: runId }
        const conditions = [matching(sql, texts, "created_at", period)]
        if (nameContains !== undefined)
          conditions.push(yield* passing(sql, tenant, "name", (text) => text.includes(loosely(nameContains))))
        if (outcomeLike !== undefined)
          conditions.push(yield* passing(sql, tenant, "outcome", (text) => text === loosely(outcomeLike)))
        if (approvalId !== undefined)
          conditions.push(sql`strpos(body, ${`"approvalId":${JSON.stringify(approvalId)}`}) > 0`)
        // `offset 0` keeps the planner from walking the whole log in order of time, in the hope of an early match.
        const table = subject
          ? sql`(select * from spec_agents_audit
              where subject_keys @> array[${subjectKey(tenant, subject)}::text] offset 0) as about`
          : sql`spec_agents_audit`
        const from = sql`${table} where tenant_id = ${tenant} and ${sql.and(conditions)}`
        return page(sql, auditRows, from, sql`created_at desc, key desc`)
      })
    )
})

import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { AuditRepository } from "#agent"
import { auditRows, insertAudit, subjectKey } from "./auditRows.ts"
import { closeLapsed } from "./closing.ts"
import { matching } from "../query/filters.ts"
import { page, scoped, standalone } from "../query/statements.ts"

export const makeAudit = (sql: SqlClient): AuditRepository => ({
  append: (record) => Effect.asVoid(standalone(sql`${insertAudit(sql, [record], sql`true`)}`)),

  list: ({ ownerId, name, outcome, transport, runId, approvalId, subject, ...period }) =>
    scoped(({ tenant }) => {
      const where = matching(sql, { owner_id: ownerId, name, outcome, transport, run_id: runId }, "created_at", period)
      const names =
        approvalId === undefined ? sql`true` : sql`strpos(body, ${`"approvalId":${JSON.stringify(approvalId)}`}) > 0`
      // `offset 0` keeps the planner from walking the whole log in order of time, in the hope of an early match.
      const table = subject
        ? sql`(select * from spec_agents_audit
            where subject_keys @> array[${subjectKey(tenant, subject)}::text] offset 0) as about`
        : sql`spec_agents_audit`
      const from = sql`${table} where tenant_id = ${tenant} and ${where} and ${names}`
      return Effect.as(
        closeLapsed(sql, sql`tenant_id = ${tenant}`),
        page(sql, auditRows, from, sql`created_at desc, key desc`)
      )
    })
})

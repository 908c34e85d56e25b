import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { AuditRepository } from "#agent"
import { auditRows, insertAudit } from "./auditRows.ts"
import { closeLapsed } from "./closing.ts"
import { toText } from "../query/columns.ts"
import { page, scoped, standalone } from "../query/statements.ts"

export const makeAudit = (sql: SqlClient): AuditRepository => ({
  append: (record) => Effect.asVoid(standalone(sql`${insertAudit(sql, [record], sql`true`)}`)),

  list: ({ ownerId, name, outcome, transport, runId, since, until }) =>
    scoped(({ tenant }) => {
      const equal = Object.entries({ owner_id: ownerId, name, outcome, transport, run_id: runId })
      const conditions = [
        sql`tenant_id = ${tenant}`,
        ...equal.flatMap(([column, value]) => (value === undefined ? [] : [sql`${sql(column)} = ${toText(value)}`])),
        ...(since === undefined ? [] : [sql`created_at >= ${since}`]),
        ...(until === undefined ? [] : [sql`created_at < ${until}`])
      ]
      const from = sql`spec_agents_audit where ${sql.and(conditions)}`
      return Effect.as(
        closeLapsed(sql, sql`tenant_id = ${tenant}`),
        page(sql, auditRows, from, sql`created_at desc, key desc`)
      )
    })
})

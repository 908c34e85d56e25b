import type { SqlClient } from "effect/sql/SqlClient"
import type { Fragment } from "effect/sql/Statement"
import { AuditRecord } from "#agent"
import type { AuditSubject } from "#kernel"
import { fromText, toText } from "../query/columns.ts"
import { reader } from "../query/reader.ts"
import { insertIf } from "../query/statements.ts"

/** A subject as the index holds it. No type has a colon, and no column's text a line break. */
export const subjectKey = (tenant: string, { type, id }: AuditSubject): string =>
  `${tenant}\n${toText(`${type}:${id}`)}`

const auditRow = ({ id, owner, transport, runId, name, outcome, createdAt, ...body }: AuditRecord) => ({
  id: toText(id),
  tenant_id: toText(owner.tenantId),
  owner_id: toText(owner.id),
  transport,
  run_id: runId === undefined ? null : toText(runId),
  name: toText(name),
  outcome: toText(outcome),
  subject_keys: body.subjects?.map((subject) => subjectKey(toText(owner.tenantId), subject)) ?? null,
  body: JSON.stringify(body),
  created_at: createdAt
})

export const auditRows = reader(AuditRecord, {
  table: "spec_agents_audit",
  key: ["key"],
  columns: "id, tenant_id, owner_id, transport, run_id, name, outcome, body, created_at",
  toRecord: (row: ReturnType<typeof auditRow>) => ({
    id: fromText(row.id),
    owner: { tenantId: fromText(row.tenant_id), id: fromText(row.owner_id) },
    transport: row.transport,
    ...(row.run_id !== null && { runId: fromText(row.run_id) }),
    name: fromText(row.name),
    outcome: fromText(row.outcome),
    ...JSON.parse(row.body),
    createdAt: row.created_at
  })
})

/** Adds records whose ids are not taken, if `condition` holds. */
export const insertAudit = (sql: SqlClient, records: ReadonlyArray<AuditRecord>, condition: Fragment): Fragment =>
  sql`${insertIf(sql, "spec_agents_audit", records.map(auditRow), condition)} on conflict (id) do nothing`

import { and, eq, sql } from "drizzle-orm"
import { Permission, RowSecurity } from "effect-spec-agents"
import { PrincipalResolver } from "effect-spec-agents/agent"
import { Db, members } from "./Tables.ts"

export const IsManager = Permission.make(({ principal }) => principal.role === "manager", "is a manager")

export const IsStaff = Permission.anyOf(
  Permission.make(({ principal }) => principal.role === "clerk", "is a clerk"),
  IsManager
)

/** Both settings end with the transaction, so nothing stays on a pooled connection. */
export const Tenancy = RowSecurity.layer(({ principal: { tenantId = "" } }) =>
  Db.use((db) =>
    db.execute(sql`select set_config('app.tenant', ${tenantId}, true), set_config('role', 'billing_tenant', true)`)
  )
)

/** Who a run's owner is now, for a run that goes on after a crash or an approval. */
export const Members = PrincipalResolver.layer(({ id, tenantId = "" }) =>
  Db.use(async (db) => {
    const principal = await db.query.members.findFirst({
      where: and(eq(members.tenantId, tenantId), eq(members.id, id))
    })
    return principal && { principal }
  })
)

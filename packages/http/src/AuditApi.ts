import { type AuditPermission, listAudit } from "effect-spec-agents/agent"
import { specRoutes, type StoreRoutes } from "./internal/routes.ts"

export interface Options<R> {
  /** Who may read their tenant's records. There is no default. */
  readonly permission: AuditPermission<R>
}

/**
 * `GET /audit`: a page of the caller's tenant's audit records, newest first. The query string holds the filters.
 *
 * ```ts
 * const Routes = AuditApi.layer({ permission: IsStaff })
 * ```
 */
export const layer = <R = never>({ permission }: Options<R>): NoInfer<StoreRoutes<R>> =>
  specRoutes({ "/audit": listAudit(permission) })

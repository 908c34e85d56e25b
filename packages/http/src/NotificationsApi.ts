import type { KernelError, PermissionCheck } from "effect-spec-agents"
import { listNotifications, retryNotification } from "effect-spec-agents/agent"
import { specRoutes, type StoreRoutes } from "./internal/routes.ts"

export interface Options<R> {
  /** Who may see their tenant's notifications that have not arrived, and send them again. There is no default. */
  readonly permission: PermissionCheck<unknown, unknown, KernelError, R>
}

/**
 * `GET /notifications` lists those that have not arrived, and `POST /notifications/:id/retry` sends one again.
 *
 * ```ts
 * const Routes = Layer.merge(ConsoleApp.layer(), NotificationsApi.layer({ permission: IsStaff }))
 * ```
 */
export const layer = <R = never>({ permission }: Options<R>): NoInfer<StoreRoutes<R>> =>
  specRoutes({
    "/notifications": listNotifications(permission),
    "/notifications/:id/retry": retryNotification(permission)
  })

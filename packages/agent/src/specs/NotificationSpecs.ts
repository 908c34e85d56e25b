import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import {
  type CurrentPrincipal,
  type Declaration,
  type KernelError,
  Permission,
  type PermissionCheck,
  Presenter,
  SelectorSpec,
  ServiceSpec
} from "effect-spec-agents"
import { AgentStore } from "../AgentStore.ts"
import { Delivery } from "../records/OutboxRepository.ts"
import { type DeclaredBy, IsPerson, orInternal, pages, type ServiceDeclaredBy } from "./storeSpecs.ts"

const Status = Schema.Literals(["pending", "dead"])

const presenter = Presenter.make(
  Schema.Struct({
    ...Struct.pick(Delivery.fields, ["id", "destination", "attempts", "error"]),
    type: Schema.String,
    data: Schema.JsonObject,
    status: Status,
    nextAttemptAt: Schema.optionalKey(Schema.Date),
    createdAt: Schema.Date
  }),
  ({ notice, dueAt, ...delivery }: Delivery) => ({
    ...delivery,
    ...notice,
    status: dueAt === undefined ? ("dead" as const) : ("pending" as const),
    ...(dueAt !== undefined && { nextAttemptAt: new Date(dueAt) }),
    createdAt: new Date(delivery.createdAt)
  })
)

/** The spec that lists the notifications that have not arrived. */
export interface ListNotifications {
  readonly _: unique symbol
}

const listing = SelectorSpec<ListNotifications>()("list_notifications", {
  kind: "list",
  description: "Your tenant's notifications that have not arrived, oldest first. A dead one is no longer tried.",
  filters: { status: Status, destination: Schema.String },
  presenter
}).selector((filter) => pages(AgentStore.use(({ outbox }) => outbox.list(filter))))

/** Makes the spec `list_notifications`. Whoever passes `permission` sees every owner's, in their own tenant only. */
export const listNotifications = <R = never>(
  permission: PermissionCheck<unknown, unknown, KernelError, R>
): Declaration.Built<DeclaredBy<typeof listing>, Delivery, AgentStore | R, CurrentPrincipal> =>
  listing.permissions(permission)

/** The spec that sends a notification again. */
export interface RetryNotification {
  readonly _: unique symbol
}

const retrying = ServiceSpec<RetryNotification>()("retry_notification", {
  description: "Send a notification that has not arrived now, with all its retries before it.",
  reads: { id: Schema.String },
  presenter,
  idempotent: true,
  atomic: false
})

/** Makes the spec `retry_notification`, for people who pass `permission`, in their own tenant only. */
export const retryNotification = <R = never>(
  permission: PermissionCheck<unknown, unknown, KernelError, R>
): Declaration.Built<ServiceDeclaredBy<typeof retrying>, undefined, AgentStore | R, CurrentPrincipal> =>
  retrying
    .permissions(Permission.allOf(IsPerson, permission))
    .service(({ args }) => orInternal(AgentStore.use(({ outbox }) => outbox.revive(args.id))))

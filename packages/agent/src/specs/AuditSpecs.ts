import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import {
  type CurrentPrincipal,
  type Declaration,
  FieldMarking,
  type KernelError,
  type PermissionCheck,
  Presenter,
  SelectorSpec
} from "effect-spec-agents"
import { AgentStore } from "../AgentStore.ts"
import { AuditRecord } from "../records/AuditRepository.ts"
import { type DeclaredBy, inMillis, pages, period } from "./storeSpecs.ts"

const RecordOut = Schema.Struct({
  id: Schema.String,
  createdAt: Schema.Date,
  ownerId: Schema.String,
  ...Struct.pick(AuditRecord.fields, [
    "ipAddress",
    "transport",
    "runId",
    "agent",
    "callId",
    "name",
    "subjects",
    "truncated",
    "outcome",
    "replayed",
    "approvalId",
    "approver",
    "exposure",
    "durationMillis"
  ]),
  arguments: FieldMarking.untrusted(AuditRecord.fields.arguments)
})

const presenter = Presenter.make(RecordOut, (record: AuditRecord) => ({
  ...record,
  ownerId: record.owner.id,
  createdAt: new Date(record.createdAt)
}))

const filters = {
  ownerId: Schema.String.annotate({ description: "Who made the call." }),
  name: Schema.String.annotate({ description: "The tool or spec." }),
  nameContains: Schema.String.annotate({ description: "Part of that name. Case and word breaks do not count." }),
  outcome: Schema.String.annotate({ description: '"ok", or an error\'s code. Case and word breaks do not count.' }),
  transport: AuditRecord.fields.transport,
  runId: Schema.String,
  subject: Schema.String.annotate({ description: 'A row that the call was about, as in "reservation:4WQ150".' }).check(
    Schema.isPattern(/^[^:]+:/, { message: 'Expected a type and an id, as in "reservation:4WQ150".' })
  ),
  ...period
}

/** The filters of a call, as a permission check sees them. */
export type AuditQuery = Partial<Schema.Struct.Type<typeof filters>>

/** Who may read the audit log. It may look at the filters, to let people read their own records, say. */
export type AuditPermission<R> = PermissionCheck<AuditQuery, unknown, KernelError, R>

/** The spec that reads the audit log. */
export interface ListAudit {
  readonly _: unique symbol
}

const toSubject = (text: string) => ({ type: text.slice(0, text.indexOf(":")), id: text.slice(text.indexOf(":") + 1) })

const declared = SelectorSpec<ListAudit>()("list_audit", {
  kind: "list",
  paging: "optional-count",
  description: "Your tenant's audit records, newest first.",
  filters,
  presenter
}).selector(({ subject, outcome, ...filter }) =>
  pages(
    AgentStore.use(({ audit }) =>
      audit.list({
        ...inMillis(filter),
        outcomeLike: outcome,
        subject: subject === undefined ? undefined : toSubject(subject)
      })
    )
  )
)

/**
 * Makes the spec `list_audit`. Whoever passes `permission` reads every owner's records, in their own tenant only.
 *
 * ```ts
 * const ListAudit = listAudit(IsStaff)
 * const { items } = yield* ListAudit.dispatch({ subject: "order:o1" })
 * ```
 */
export const listAudit = <R = never>(
  permission: AuditPermission<R>
): Declaration.Built<DeclaredBy<typeof declared>, AuditRecord, AgentStore | R, CurrentPrincipal> =>
  declared.permissions(permission)

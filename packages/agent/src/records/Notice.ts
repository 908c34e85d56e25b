import * as Schema from "effect/Schema"
import { RunEnding } from "../Run.ts"
import { Approval, type Owner, type RunState } from "./Records.ts"

// A notice leaves the app, so it holds ids and names from the code, and nothing that a person or a model wrote.

/** The store adds a run's agent and conversation to a notice that names the run. */
const about = {
  /** Absent where the owner has no tenant. */
  tenantId: Schema.optionalKey(Schema.String),
  ownerId: Schema.String,
  agent: Schema.optionalKey(Schema.String),
  conversationId: Schema.optionalKey(Schema.String),
  runId: Schema.optionalKey(Schema.String)
}

const ofApproval = { ...about, approvalId: Schema.String, tool: Schema.String, decider: Approval.fields.decider }

const notice = <const Type extends string, const Fields extends Schema.Struct.Fields>(type: Type, fields: Fields) =>
  Schema.Struct({ type: Schema.Literal(type), data: Schema.Struct(fields) })

/** `by` is the id of the person who did it, and is absent where an agent did. */
const ofHandOver = { ...about, conversationId: Schema.String, by: Schema.optionalKey(Schema.String) }

/** Something that happened, as the outbox keeps it. */
export const Notice = Schema.Union([
  notice("approval.requested", ofApproval),
  notice("approval.decided", { ...ofApproval, approved: Schema.Boolean, by: Schema.String }),
  notice("approval.withdrawn", ofApproval),
  notice("approval.expired", ofApproval),
  notice("run.ended", {
    ...about,
    runId: Schema.String,
    status: RunEnding.pick(["completed", "truncated", "failed", "cancelled"]),
    code: Schema.optionalKey(Schema.String)
  }),
  notice("conversation.handed_over", ofHandOver),
  notice("conversation.handed_back", ofHandOver),
  notice("workflow.question", { ...about, executionId: Schema.String, questionId: Schema.String }),
  notice("budget.reached", { ...about, budget: Schema.String }),
  notice("routine.stopped", { ...about, routineId: Schema.String, code: Schema.String })
])
export type Notice = typeof Notice.Type

export const noticeTypes: ReadonlyArray<Notice["type"]> = Notice.members.map(({ fields }) => fields.type.literal)

/** The fields by which a notice says whose it is. */
export const whose = ({ tenantId, id }: Owner): Pick<Notice["data"], "tenantId" | "ownerId"> => ({
  ...(tenantId !== "" && { tenantId }),
  ownerId: id
})

type Noticed = Pick<Approval, "id" | "owner" | "runId" | "rootRunId" | "agent" | "tool" | "decider">

const approvalData = ({ id, owner, runId, rootRunId = runId, agent, tool, decider }: Noticed) => ({
  ...whose(owner),
  ...(agent !== undefined && { agent }),
  ...(rootRunId !== undefined && { runId: rootRunId }),
  approvalId: id,
  tool,
  decider
})

export const approvalNotice = (what: "requested" | "withdrawn" | "expired", approval: Noticed): Notice => ({
  type: `approval.${what}`,
  data: approvalData(approval)
})

export const decisionNotice = (approval: Approval, by: string): Notice => ({
  type: "approval.decided",
  data: { ...approvalData(approval), approved: approval.status === "approved", by }
})

/** None for a run that can go on. */
export const endNotices = (
  owner: Owner,
  runId: string,
  { status, error }: Pick<RunState, "status" | "error">
): Array<Notice> =>
  status === "running" || status === "awaiting_approval" || status === "step_limit"
    ? []
    : [{ type: "run.ended", data: { ...whose(owner), runId, status, ...(error && { code: error.code }) } }]

/** What a commit to a run causes. */
export const commitNotices = (
  owner: Owner,
  runId: string,
  {
    approvals = [],
    state,
    notices = []
  }: {
    readonly approvals?: ReadonlyArray<Approval>
    readonly state?: RunState
    readonly notices?: ReadonlyArray<Notice>
  }
): Array<Notice> => [
  ...notices,
  ...approvals
    .filter(({ status }) => status === "pending")
    .map((approval) => approvalNotice("requested", { ...approval, owner, runId })),
  ...(state ? endNotices(owner, runId, state) : [])
]

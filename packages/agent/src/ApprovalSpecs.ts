import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import {
  Conflict,
  FieldMarking,
  NotFound,
  Permission,
  Presenter,
  SelectorSpec,
  ServiceSpec,
  ServiceValidationError
} from "effect-spec-agents"
import { AgentStore } from "./AgentStore.ts"
import { Approvers } from "./Approvers.ts"
import { approvedArguments, toDecision } from "./internal/approvals.ts"
import { ownPreview, unsealedPreview } from "./internal/previews.ts"
import { orInternal, pages } from "./internal/storeSpecs.ts"
import { isPending } from "./internal/views.ts"
import type { Approval } from "./Records.ts"

const Preview = Schema.Struct({
  changes: Schema.Array(
    Schema.Struct({
      tool: Schema.String,
      summary: Schema.String,
      arguments: Schema.JsonObject,
      before: Schema.NullOr(Schema.JsonObject),
      after: Schema.NullOr(Schema.JsonObject)
    })
  )
})

const previewFor = Effect.fnUntraced(function* (approval: Approval, viewer: string) {
  const { rehearsed, owner } = approval
  if (!rehearsed) return {}
  if (owner.id === viewer) return { preview: ownPreview(rehearsed) }
  const { unseal } = yield* Approvers
  return { preview: yield* unsealedPreview(rehearsed, (tool, sealed) => unseal({ ...approval, tool }, sealed)) }
})

const ApprovalOut = Presenter.make(
  Schema.Struct({
    id: Schema.String,
    runId: Schema.optionalKey(Schema.String.annotate({ description: "The run to resume once it is decided." })),
    subRunId: Schema.optionalKey(Schema.String.annotate({ description: "The sub-run that asked, if one did." })),
    agent: Schema.optionalKey(Schema.String),
    ownerId: Schema.String,
    tool: Schema.String,
    arguments: Schema.JsonObject,
    summary: Schema.String,
    confirm: Schema.optionalKey(Schema.String),
    // It is presented for people, so it may hold fields that are hidden from models.
    preview: Schema.optionalKey(FieldMarking.hidden(Preview)),
    status: Schema.Literals(["pending", "approved", "denied", "withdrawn", "used"]),
    createdAt: Schema.Date,
    expiresAt: Schema.Date
  }),
  (approval: Approval, { principal }) =>
    Effect.map(previewFor(approval, principal.id), (preview) => ({
      ...approval,
      ...preview,
      ...(approval.rootRunId && { runId: approval.rootRunId, subRunId: approval.runId! }),
      ownerId: approval.owner.id,
      arguments: approvedArguments(approval),
      createdAt: new Date(approval.createdAt),
      expiresAt: new Date(approval.expiresAt)
    }))
)

const IsPerson = Permission.make(({ call }) => call.transport !== "agent" && call.transport !== "mcp", "is not a model")

const MayDecide = Permission.row(({ instance, principal }: Permission.RowInput<Approval>) => {
  const isOwner = instance.owner.id === principal.id
  if (instance.decider === "owner") return isOwner
  return !(isOwner && instance.decider === "other_approver") && Approvers.use(({ mayApprove }) => mayApprove(instance))
}, "is the approval's decider")

export class ListApprovals extends SelectorSpec<ListApprovals>()("list_approvals", {
  kind: "list",
  description: "The pending approvals that you may decide, oldest first.",
  presenter: ApprovalOut,
  seeds: [Approvers]
})
  .selector(
    Effect.fnUntraced(function* () {
      const [{ approvals }, { rights }] = [yield* AgentStore, yield* Approvers]
      return yield* pages(approvals.decidable(yield* rights))
    })
  )
  .permissions(Permission.SignedIn) {}

/** The first decision is final. No agent or MCP client can make one, whoever it acts for. */
export class DecideApproval extends ServiceSpec<DecideApproval>()("decide_approval", {
  description: "Approve a call, as it is or with changed arguments, or deny it.",
  reads: {
    id: Schema.String,
    approve: Schema.Boolean,
    reason: Schema.optionalKey(Schema.String),
    // Any of them may be a secret of the tool's. The call's own audit record shows the others.
    arguments: Schema.optionalKey(
      FieldMarking.secret(Schema.JsonObject.annotate({ description: "All the arguments to run with instead." }))
    )
  },
  presenter: ApprovalOut,
  seeds: [Approvers],
  atomic: false
})
  .instance(
    Effect.fnUntraced(function* ({ id }, { principal }) {
      const approval = yield* orInternal((yield* AgentStore).approvals.get(id))
      if (approval.owner.id === principal.id) return approval
      const isApprover = approval.decider !== "owner" && (yield* (yield* Approvers).mayApprove(approval))
      return isApprover ? approval : yield* new NotFound({ message: "There is no such approval." })
    })
  )
  .permissions(Permission.allOf(IsPerson, MayDecide))
  .validate(({ args }) =>
    args.arguments && !args.approve
      ? ServiceValidationError.at(["arguments"], "Only an approval can change them.")
      : undefined
  )
  .service(
    Effect.fnUntraced(function* ({ args, instance, principal }) {
      if (!isPending(instance, yield* Clock.currentTimeMillis)) {
        return yield* new Conflict({
          message: `The approval is ${instance.status === "pending" ? "expired" : `already ${instance.status}`}.`
        })
      }
      const gone = () => ServiceValidationError.at([], "The tool is no longer served, so they cannot be checked.")
      const decision = yield* toDecision(
        instance,
        (yield* Approvers).revise(instance) ?? gone,
        principal.id,
        args
      ).pipe(
        Effect.catchTag(
          "ServiceValidationError",
          ({ issues }) =>
            new ServiceValidationError({
              issues: issues.map((issue) => ({ ...issue, path: ["arguments", ...issue.path] }))
            })
        )
      )
      return yield* orInternal(
        (yield* AgentStore).approvals.decide(instance.id, args.approve ? "approved" : "denied", decision)
      )
    })
  ) {}

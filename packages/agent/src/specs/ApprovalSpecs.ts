import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import {
  Conflict,
  type CurrentPrincipal,
  FieldMarking,
  NotFound,
  Permission,
  Presenter,
  Principal,
  SelectorSpec,
  ServiceSpec,
  ServiceValidationError
} from "effect-spec-agents"
import { AgentStore } from "../AgentStore.ts"
import { Approvers } from "../Approvers.ts"
import { shownArguments, toDecision } from "../internal/approval/approvals.ts"
import { ownPreview, unsealedPreview } from "../internal/approval/previews.ts"
import { orInternal, pages } from "./storeSpecs.ts"
import { isPending } from "../internal/run/views.ts"
import { ApprovalPreview } from "../records/ApprovalPreview.ts"
import { isOpenApproval } from "../records/closingRecords.ts"
import { Approval } from "../records/Records.ts"

const previewFor = Effect.fnUntraced(function* (approval: Approval, viewer: string) {
  const { rehearsed, owner } = approval
  if (!rehearsed) return {}
  if (owner.id === viewer) return { preview: ownPreview(rehearsed) }
  const { unseal } = yield* Approvers
  return { preview: yield* unsealedPreview(rehearsed, (tool, sealed) => unseal({ ...approval, tool }, sealed)) }
})

const conversationOf = ({ runId, rootRunId = runId }: Approval) =>
  rootRunId === undefined
    ? Effect.succeed({})
    : AgentStore.use(({ oversight }) => oversight.run(rootRunId)).pipe(
        Effect.map(Struct.pick(["conversationId"])),
        Effect.catchTag("NotFound", () => Effect.succeed({})),
        orInternal
      )

const ApprovalOut = Presenter.make(
  Schema.Struct({
    id: Schema.String,
    runId: Schema.optionalKey(Schema.String.annotate({ description: "The run to resume once it is decided." })),
    conversationId: Schema.optionalKey(Schema.String.annotate({ description: "The conversation of that run." })),
    subRunId: Schema.optionalKey(Schema.String.annotate({ description: "The sub-run that asked, if one did." })),
    agent: Schema.optionalKey(Schema.String),
    ownerId: Schema.String,
    ...Struct.pick(Approval.fields, ["tool", "arguments", "summary", "confirm"]),
    // It is presented for people, so it may hold fields that are hidden from models.
    preview: Schema.optionalKey(FieldMarking.hidden(ApprovalPreview)),
    status: Approval.fields.status,
    createdAt: Schema.Date,
    expiresAt: Schema.Date
  }),
  (approval: Approval, { principal }) =>
    Effect.zipWith(previewFor(approval, principal.id), conversationOf(approval), (preview, conversation) => ({
      ...approval,
      ...preview,
      ...conversation,
      ...(approval.rootRunId && { runId: approval.rootRunId, subRunId: approval.runId! }),
      ownerId: approval.owner.id,
      arguments: shownArguments(approval),
      createdAt: new Date(approval.createdAt),
      expiresAt: new Date(approval.expiresAt)
    }))
)

const IsPerson = Permission.make(({ call }) => call.transport !== "agent" && call.transport !== "mcp", "is not a model")

/** Whether the current principal is the one to decide an approval. */
export const mayDecide: (approval: Approval) => Effect.Effect<boolean, never, Approvers | CurrentPrincipal> =
  Effect.fnUntraced(function* (approval) {
    const isOwner = approval.owner.id === (yield* Principal).id
    if (approval.decider === "owner") return isOwner
    return !(isOwner && approval.decider === "other_approver") && (yield* (yield* Approvers).mayApprove(approval))
  })

const MayDecide = Permission.row(
  ({ instance }: Permission.RowInput<Approval>) => mayDecide(instance),
  "is the approval's decider"
)

const IsOwner = Permission.row<Approval>(
  ({ instance, principal }) => instance.owner.id === principal.id,
  "asked for the approval"
)

/** An approval is known to its owner and its deciders. */
const knownApproval = Effect.fnUntraced(function* (id: string) {
  const approval = yield* orInternal((yield* AgentStore).approvals.get(id))
  const isKnown = approval.owner.id === (yield* Principal).id || (yield* mayDecide(approval))
  return isKnown ? approval : yield* new NotFound({ message: "There is no such approval." })
})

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
      FieldMarking.secret(
        Schema.JsonObject.annotate({
          description: 'All the arguments to run with instead. A secret that is "[secret]" or left out stays as it was.'
        })
      )
    )
  },
  presenter: ApprovalOut,
  seeds: [Approvers],
  atomic: false
})
  .instance(({ id }) => knownApproval(id))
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
      const decision = yield* toDecision(instance, (yield* Approvers).reviser(instance), principal.id, args).pipe(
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

export class WithdrawApproval extends ServiceSpec<WithdrawApproval>()("withdraw_approval", {
  description: "Take back a request of yours that has not run yet, even if it is approved.",
  reads: { id: Schema.String },
  presenter: ApprovalOut,
  seeds: [Approvers],
  atomic: false
})
  .instance(({ id }) => knownApproval(id))
  .permissions(Permission.allOf(IsPerson, IsOwner))
  .service(
    Effect.fnUntraced(function* ({ instance }) {
      const approval = yield* orInternal((yield* AgentStore).approvals.retract(instance.id))
      if (approval.status === "withdrawn") return approval
      const message = isOpenApproval(approval)
        ? "The call is about to run. Cancel its run to stop it."
        : `The approval is already ${approval.status}.`
      return yield* new Conflict({ message })
    })
  ) {}

import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import {
  Conflict,
  NotFound,
  Permission,
  Principal,
  SelectorSpec,
  ServiceSpec,
  ServiceValidationError
} from "effect-spec-agents"
import { unrecorded } from "#kernel"
import { AgentStore } from "../AgentStore.ts"
import { Approvers } from "../Approvers.ts"
import { toDecision } from "../internal/approval/approvals.ts"
import { mayDecide } from "../internal/approval/deciders.ts"
import { outcomeOf } from "../internal/approval/outcome.ts"
import { ApprovalOut, statusAt } from "./approvalOut.ts"
import { IsPerson, orInternal, pages } from "./storeSpecs.ts"
import { isPending } from "../internal/run/views.ts"
import { isOpenApproval } from "../records/closingRecords.ts"
import type { Approval } from "../records/Records.ts"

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

export class GetApproval extends SelectorSpec<GetApproval>()("get_approval", {
  kind: "one",
  description: "An approval that you asked for or may decide, with its decision and what became of its call.",
  reads: { id: Schema.String },
  presenter: ApprovalOut,
  seeds: [Approvers]
})
  .selector(
    Effect.fnUntraced(function* ({ id }) {
      const approval = yield* knownApproval(id)
      const outcome = yield* orInternal(outcomeOf(yield* AgentStore, approval))
      return { ...approval, ...(outcome && { outcome }) }
    })
  )
  .permissions(Permission.SignedIn) {}

/** Tells a decider who or what came first. */
const tooLate = Effect.fnUntraced(function* (approval: Approval) {
  const [{ decision }, status] = [approval, statusAt(approval, yield* Clock.currentTimeMillis)]
  if (!decision || status === "withdrawn" || status === "expired")
    return yield* new Conflict({ message: `The approval is ${status === "expired" ? status : `already ${status}`}.` })
  const who = decision.by === (yield* Principal).id ? "" : ` by ${decision.by}`
  return yield* new Conflict({ message: `The approval is already ${status === "denied" ? status : "approved"}${who}.` })
})

/** The first decision is final. No agent or MCP client can make one, whoever it acts for. */
export class DecideApproval extends ServiceSpec<DecideApproval>()("decide_approval", {
  description: "Approve a call, as it is or with changed arguments, or deny it.",
  reads: {
    id: Schema.String,
    approve: Schema.Boolean,
    reason: Schema.optionalKey(Schema.String),
    // Any of them may be a secret of the tool's. The call's own audit record shows the others.
    arguments: Schema.optionalKey(
      unrecorded(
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
      const [{ approvals }, { reviser, checkEdit }] = [yield* AgentStore, yield* Approvers]
      if (!isPending(instance, yield* Clock.currentTimeMillis)) return yield* tooLate(instance)
      const decision = yield* toDecision(instance, reviser(instance), principal.id, args).pipe(
        Effect.tap(({ arguments: edited }) => (edited ? checkEdit(instance, edited) : Effect.void)),
        Effect.catchTag(
          "ServiceValidationError",
          ({ issues }) =>
            new ServiceValidationError({
              issues: issues.map((issue) => ({ ...issue, path: ["arguments", ...issue.path] }))
            })
        )
      )
      return yield* approvals.decide(instance.id, args.approve ? "approved" : "denied", decision).pipe(
        Effect.catchTag("Conflict", () => Effect.flatMap(approvals.get(instance.id), tooLate)),
        orInternal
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
      const { approvals } = yield* AgentStore
      // A call that was asked about again has several, and its newest is the one that counts.
      const ofRun = instance.runId === undefined ? [] : yield* orInternal(approvals.ofRun(instance.runId))
      const newest = ofRun.findLast(({ runId, callId }) => runId === instance.runId && callId === instance.callId)
      const approval = yield* orInternal(approvals.retract((newest ?? instance).id))
      if (approval.status === "withdrawn") return approval
      const message = isOpenApproval(approval)
        ? "The call is about to run. Cancel its run to stop it."
        : `The approval is already ${approval.status}.`
      return yield* new Conflict({ message })
    })
  ) {}

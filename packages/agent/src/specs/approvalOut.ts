import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { FieldMarking, Presenter } from "effect-spec-agents"
import { AgentStore } from "../AgentStore.ts"
import { Approvers } from "../Approvers.ts"
import { shownArguments } from "../internal/approval/approvals.ts"
import { mayDecide } from "../internal/approval/deciders.ts"
import { Outcome, reasonsToAskAgain } from "../internal/approval/outcome.ts"
import { ownPreview, unsealedPreview } from "../internal/approval/previews.ts"
import { ApprovalPreview } from "../records/ApprovalPreview.ts"
import { isOpenApproval } from "../records/closingRecords.ts"
import { Approval, AskedAgain } from "../records/Records.ts"
import { maskedArguments } from "../records/SecretPaths.ts"
import { orInternal } from "./storeSpecs.ts"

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

/** Who decided, and the note on an approval, are for its deciders. The owner is given the reason for a denial. */
const decisionFor = Effect.fnUntraced(function* (approval: Approval) {
  if (!approval.decision) return undefined
  const { by, at, reason, arguments: edited } = approval.decision
  const [approve, isDecider] = [approval.status !== "denied", yield* mayDecide(approval)]
  return {
    approve,
    at: new Date(at),
    ...(isDecider && { by }),
    ...(reason !== undefined && (isDecider || !approve) && { reason }),
    ...(edited && { askedArguments: maskedArguments(approval) })
  }
})

/** The store marks an approval as expired only some time after it is. */
export const statusAt = (approval: Approval, now: number): Approval["status"] =>
  isOpenApproval(approval) && approval.expiresAt <= now ? "expired" : approval.status

export const ApprovalOut = Presenter.make(
  Schema.Struct({
    id: Schema.String,
    runId: Schema.optionalKey(Schema.String.annotate({ description: "The run to resume once it is decided." })),
    conversationId: Schema.optionalKey(Schema.String.annotate({ description: "The conversation of that run." })),
    subRunId: Schema.optionalKey(Schema.String.annotate({ description: "The sub-run that asked, if one did." })),
    agent: Schema.optionalKey(Schema.String),
    ownerId: Schema.String,
    ...Struct.pick(Approval.fields, ["tool", "summary", "confirm", "isPlan", "exposure"]),
    arguments: FieldMarking.untrusted(Approval.fields.arguments),
    // It is presented for people, so it may hold fields that are hidden from models.
    preview: Schema.optionalKey(FieldMarking.hidden(ApprovalPreview)),
    status: Approval.fields.status,
    decider: Approval.fields.decider,
    askedAgain: Schema.optionalKey(Schema.Struct({ code: AskedAgain, message: Schema.String })),
    decision: Schema.optionalKey(
      Schema.Struct({
        approve: Schema.Boolean,
        at: Schema.Date,
        by: Schema.optionalKey(Schema.String),
        reason: Schema.optionalKey(Schema.String),
        askedArguments: Schema.optionalKey(
          Schema.JsonObject.annotate({ description: "What was asked for, where the approver changed it." })
        )
      })
    ),
    outcome: Schema.optionalKey(Outcome),
    createdAt: Schema.Date,
    expiresAt: Schema.Date
  }),
  Effect.fnUntraced(function* (row: Approval & { readonly outcome?: Outcome }, { principal }) {
    const [{ askedAgain: code, decision: _, ...approval }, decision] = [row, yield* decisionFor(row)]
    return {
      ...approval,
      ...(yield* previewFor(row, principal.id)),
      ...(yield* conversationOf(row)),
      ...(row.rootRunId && { runId: row.rootRunId, subRunId: row.runId! }),
      ...(code && { askedAgain: { code, message: reasonsToAskAgain[code] } }),
      ...(decision && { decision }),
      ownerId: row.owner.id,
      arguments: shownArguments(row),
      status: statusAt(row, yield* Clock.currentTimeMillis),
      createdAt: new Date(row.createdAt),
      expiresAt: new Date(row.expiresAt)
    }
  })
)

import * as Prompt from "effect/ai/Prompt"
import * as Schema from "effect/Schema"
import { Usage } from "effect-spec-agents/tools"
import { RehearsedCall } from "./ApprovalPreview.ts"
import { Run, RunFailure, RunStatus } from "../Run.ts"
import { Exposure } from "./Exposure.ts"
import { MessageMarks } from "./MessageMarks.ts"
import { SecretPaths } from "./SecretPaths.ts"
import { Time } from "./Time.ts"

// What a store keeps. Every record is plain JSON. A field that a release adds is optional, since older rows lack it.

/** Whose a record is. `tenantId` is `""` where the principal has none. */
export class Owner extends Schema.Opaque<Owner>()(
  Schema.Struct({
    tenantId: Schema.String,
    id: Schema.String
  })
) {}

/** Who answers a conversation's prompts. */
export const ConversationStatus = Schema.Literals(["with_agent", "handed_over"])
export type ConversationStatus = typeof ConversationStatus.Type

export class Conversation extends Schema.Opaque<Conversation>()(
  Schema.Struct({
    id: Schema.String,
    /** The agent that started it. */
    agent: Schema.String,
    metadata: Schema.JsonObject,
    createdAt: Time,
    /** When its newest run began, or staff last wrote in it. */
    updatedAt: Time
  })
) {}

const Message: Schema.Codec<Prompt.MessageEncoded> = Schema.toEncoded(Prompt.Message)

export class StoredMessage extends Schema.Opaque<StoredMessage>()(
  Schema.Struct({
    ...MessageMarks.fields,
    /** Its place in the conversation, from 1. */
    seq: Schema.Int,
    runId: Schema.String,
    message: Message,
    /** On a reply: who made it, so that its reasoning goes back to nobody else. */
    provider: Schema.optionalKey(Schema.String),
    /** On what a member of staff wrote or did: their id. */
    author: Schema.optionalKey(Schema.String),
    /** On a note, whose role is `system`: the conversation's status from here on. */
    becomes: Schema.optionalKey(ConversationStatus),
    /** On a tool result: the call that it answers. A conversation holds one result per call. */
    callId: Schema.optionalKey(Schema.String),
    /** On a tool result: what the model should know beside it. */
    note: Schema.optionalKey(Schema.String),
    /** On a tool result: the arguments that an approver gave the call instead, masked. */
    editedArguments: Schema.optionalKey(Schema.Json),
    createdAt: Time
  })
) {}

/** One model call that gave a reply. */
export class Step extends Schema.Opaque<Step>()(
  Schema.Struct({
    /** Its place in the run, from 1. */
    index: Schema.Int,
    provider: Schema.String,
    model: Schema.String,
    finishReason: Schema.String,
    usage: Usage,
    createdAt: Time
  })
) {}

/** The part of a run that its worker rewrites. */
export class RunState extends Schema.Opaque<RunState>()(
  Schema.Struct({
    status: RunStatus,
    text: Schema.String,
    output: Schema.optionalKey(Schema.Json),
    usage: Usage,
    /** How much of `usage` is each sub-run's, by its id. */
    subRuns: Schema.optionalKey(Schema.Record(Schema.String, Usage)),
    error: Schema.optionalKey(RunFailure),
    /** The words of the provider or the code behind `error`. They are for the app's developers, not the run's owner. */
    cause: Schema.optionalKey(Schema.String),
    handedOver: Run.fields.handedOver,
    /** How often it was resumed after a crash with this many tool results. */
    crashes: Schema.optionalKey(Schema.Struct({ tries: Schema.Int, progress: Schema.Int }))
  })
) {}

/** What a run is a part of. Nobody else has its budget and settings, so nobody else resumes it. */
export class Master extends Schema.Opaque<Master>()(
  Schema.Struct({
    /** `run` for the parent of a sub-run. */
    kind: Schema.String,
    id: Schema.String
  })
) {}

export class RunRecord extends Schema.Opaque<RunRecord>()(
  Schema.Struct({
    ...RunState.fields,
    id: Schema.String,
    conversationId: Schema.String,
    agent: Schema.String,
    master: Schema.optionalKey(Master),
    /** Rises whenever the run changes hands, so that an earlier worker can commit nothing. */
    epoch: Schema.Int,
    /** A `running` run whose lease is not after now has lost its worker. */
    leaseUntil: Time,
    /** The id of the last event stored, or 0. */
    lastEventId: Schema.Int,
    createdAt: Time
  })
) {}

/** A `pending` or `approved` approval is over at `expiresAt`, though the store may mark it `expired` only later. */
export const ApprovalStatus = Schema.Literals(["pending", "approved", "denied", "withdrawn", "expired", "used"])
export type ApprovalStatus = typeof ApprovalStatus.Type

/** Why an approved call needs another approval: its preview or its arguments have changed, or it is someone else's turn. */
export const AskedAgain = Schema.Literals(["stale", "arguments_changed", "further_approval"])
export type AskedAgain = typeof AskedAgain.Type

export class ApprovalDecision extends Schema.Opaque<ApprovalDecision>()(
  Schema.Struct({
    /** The id of the principal who decided. */
    by: Schema.String,
    at: Time,
    reason: Schema.optionalKey(Schema.String),
    /** The arguments to run with instead, decoded, where the approver changed them. */
    arguments: Schema.optionalKey(Schema.JsonObject),
    secrets: Schema.optionalKey(SecretPaths)
  })
) {}

export class Approval extends Schema.Opaque<Approval>()(
  Schema.Struct({
    id: Schema.String,
    owner: Owner,
    /** Absent, like `agent`, for a call outside a run. */
    runId: Schema.optionalKey(Schema.String),
    /** In a sub-run: the outermost run, which is the one to resume. */
    rootRunId: Schema.optionalKey(Schema.String),
    /** Outside a run, a digest of the call. */
    callId: Schema.String,
    agent: Schema.optionalKey(Schema.String),
    tool: Schema.String,
    /** The decoded arguments that the call will run with. Nobody is shown their `secrets`. */
    arguments: Schema.JsonObject,
    secrets: Schema.optionalKey(SecretPaths),
    /** The names among them that the server fills or withholds, which an approver cannot change. */
    fixed: Schema.Array(Schema.String),
    summary: Schema.String,
    confirm: Schema.optionalKey(Schema.String),
    /** What the call or plan must do again when it runs. It holds fields that not everyone may see. */
    rehearsed: Schema.optionalKey(Schema.Array(RehearsedCall)),
    /** It is for a plan. `tool` then names the step whose `approval.by` decides, if one does. */
    isPlan: Schema.optionalKey(Schema.Boolean),
    /** Set where the call's model had read untrusted text. */
    exposure: Schema.optionalKey(Exposure),
    /** Set where the call has been approved before. */
    askedAgain: Schema.optionalKey(AskedAgain),
    /** `owner`: the run's owner. `approver`: whoever passes the spec's `by`. `other_approver`: the same, but not the owner. */
    decider: Schema.Literals(["owner", "approver", "other_approver"]),
    status: ApprovalStatus,
    decision: Schema.optionalKey(ApprovalDecision),
    createdAt: Time,
    expiresAt: Time
  })
) {}

/** An idempotency key, from the start of its first request. */
export class KeyRecord extends Schema.Opaque<KeyRecord>()(
  Schema.Struct({
    key: Schema.String,
    /** A digest of the request, by which a different one with the same key is told apart. */
    fingerprint: Schema.String,
    /** Absent until that request has succeeded. */
    answer: Schema.optionalKey(Schema.JsonObject),
    /** A request without an answer whose lease is not after now has lost its process. */
    leaseUntil: Time,
    expiresAt: Time
  })
) {}

/** A run that may go on without a request: it has lost its worker, or one of its approvals was decided or withdrawn. */
export class DueRun extends Schema.Opaque<DueRun>()(
  Schema.Struct({
    owner: Owner,
    runId: Schema.String,
    /** The approval, of this run or a sub-run, whose decision has not been heeded. */
    approvalId: Schema.optionalKey(Schema.String)
  })
) {}

import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { RunEvent } from "effect-spec-agents/agent"
import { Approval, RunRecord, type RunState, Step, StoredMessage, withSecrets } from "#agent"
import { fromText, toText } from "../query/columns.ts"
import { auditedColumn, withAuditedSecrets } from "./olderApprovals.ts"
import { reader } from "../query/reader.ts"
import type { Caller } from "../query/statements.ts"

// Records to rows and back. A record's fields that have no column are its `body`.

/** The key of a row, as the client parses `bigint`. It is only ever handed back. */
export interface Keyed {
  readonly key: unknown
}

export type MessageRow = {
  readonly seq: number
  readonly run_id: string
  readonly call_id: string | null
  readonly needed_from: number | null
  readonly body: string
  readonly created_at: number
}

export const messageRow = ({ seq, runId, callId, neededFrom, createdAt, ...body }: StoredMessage): MessageRow => ({
  seq,
  run_id: toText(runId),
  call_id: callId === undefined ? null : toText(callId),
  needed_from: neededFrom ?? null,
  body: JSON.stringify(body),
  created_at: createdAt
})

export const messageRows = reader(StoredMessage, {
  table: "spec_agents_messages",
  key: ["conversation_key", "seq"],
  columns: "run_id, call_id, needed_from, body, created_at",
  toRecord: (row: MessageRow) => ({
    seq: row.seq,
    runId: fromText(row.run_id),
    ...JSON.parse(row.body),
    createdAt: row.created_at,
    ...(row.call_id !== null && { callId: fromText(row.call_id) }),
    ...(row.needed_from !== null && { neededFrom: row.needed_from })
  })
})

export type StateRow = {
  readonly status: RunState["status"]
  readonly body: string
}

export const stateRow = ({ status, ...body }: RunState): StateRow => ({ status, body: JSON.stringify(body) })

export interface RunRow extends Keyed, StateRow {
  readonly conversation_key: unknown
  readonly conversation_id: string
  readonly id: string
  readonly agent: string
  readonly master: string | null
  readonly first_seq: number
  readonly epoch: number
  readonly lease_until: number
  readonly last_event_id: number
  readonly created_at: number
}

export const ownRunColumns =
  "conversation_key, id, agent, master, first_seq, status, epoch, lease_until, body, created_at"

export const runRows = reader(RunRecord, {
  table: "spec_agents_runs",
  key: ["key"],
  columns: `${ownRunColumns},
    coalesce((select max(e.last_id) from spec_agents_events e where e.run_key = key), 0) as last_event_id,
    (select c.id from spec_agents_conversations c where c.key = conversation_key) as conversation_id`,
  toRecord: (row: RunRow) => ({
    ...JSON.parse(row.body),
    id: fromText(row.id),
    conversationId: fromText(row.conversation_id),
    agent: fromText(row.agent),
    ...(row.master !== null && { master: JSON.parse(row.master) }),
    status: row.status,
    epoch: row.epoch,
    leaseUntil: row.lease_until,
    lastEventId: row.last_event_id,
    createdAt: row.created_at
  })
})

export type StepRow = {
  readonly index: number
  readonly provider: string
  readonly model: string
  readonly body: string
  readonly created_at: number
}

export const stepRow = ({ index, provider, model, createdAt, ...body }: Step): StepRow => ({
  index,
  provider: toText(provider),
  model: toText(model),
  body: JSON.stringify(body),
  created_at: createdAt
})

export const stepRows = reader(Step, {
  table: "spec_agents_steps",
  key: ["run_key", "index"],
  columns: "provider, model, body, created_at",
  toRecord: (row: StepRow) => ({
    index: row.index,
    provider: fromText(row.provider),
    model: fromText(row.model),
    ...JSON.parse(row.body),
    createdAt: row.created_at
  })
})

export type ApprovalRow = {
  readonly tenant_id: string
  readonly owner_id: string
  readonly id: string
  readonly call_id: string
  readonly agent: string | null
  readonly tool: string
  readonly decider: Approval["decider"]
  readonly status: Approval["status"]
  readonly body: string
  readonly secrets: string | null
  readonly decision: string | null
  readonly created_at: number
  readonly expires_at: number
}

/** An approval belongs to the caller, and to the run that commits it if one does, whatever it says itself. */
export const approvalRow = (caller: Caller, approval: Approval): ApprovalRow => {
  const { owner: _owner, runId: _runId, ...rest } = approval
  const { id, callId, agent, tool, decider, status, secrets = [], decision, createdAt, expiresAt, ...body } = rest
  return {
    tenant_id: caller.tenant,
    owner_id: caller.owner,
    id: toText(id),
    call_id: toText(callId),
    agent: agent === undefined ? null : toText(agent),
    tool: toText(tool),
    decider,
    status,
    body: JSON.stringify(body),
    secrets: JSON.stringify(secrets),
    decision: decision ? JSON.stringify(decision) : null,
    created_at: createdAt,
    expires_at: expiresAt
  }
}

export interface RunApprovalRow extends ApprovalRow {
  readonly run_id: string | null
  readonly audited: string | null
}

const toApproval = (row: RunApprovalRow): Approval => ({
  id: fromText(row.id),
  owner: { tenantId: fromText(row.tenant_id), id: fromText(row.owner_id) },
  ...(row.run_id !== null && { runId: fromText(row.run_id) }),
  callId: fromText(row.call_id),
  ...(row.agent !== null && { agent: fromText(row.agent) }),
  tool: fromText(row.tool),
  ...JSON.parse(row.body),
  ...withSecrets(JSON.parse(row.secrets ?? "[]")),
  decider: row.decider,
  status: row.status,
  ...(row.decision !== null && { decision: JSON.parse(row.decision) }),
  createdAt: row.created_at,
  expiresAt: row.expires_at
})

export const approvalRows = reader(Approval, {
  table: "spec_agents_approvals",
  key: ["key"],
  columns: `tenant_id, owner_id, id, call_id, agent, tool, decider, status, body, secrets, decision, created_at,
    expires_at, (select r.id from spec_agents_runs r where r.key = run_key) as run_id, ${auditedColumn}`,
  toRecord: (row: RunApprovalRow) =>
    row.audited === null ? toApproval(row) : withAuditedSecrets(toApproval(row), row.audited)
})

/** A row holds the events of one commit. */
export type EventsRow = { readonly body: string }

const eventTypes = new Set<string>(RunEvent.members.map(({ fields }) => fields.type.literal))

/** In a rolling deploy, another node may store events that this release has no type for. */
const isOfLaterRelease = ({ type }: { readonly type: unknown }) => typeof type === "string" && !eventTypes.has(type)

export const eventRows = reader(Schema.Array(RunEvent), {
  table: "spec_agents_events",
  key: ["run_key", "last_id"],
  columns: "body",
  toRecord: (row: EventsRow) => JSON.parse(row.body).filter(Predicate.not(isOfLaterRelease))
})

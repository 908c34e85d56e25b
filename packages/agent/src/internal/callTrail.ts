import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { ToolDefinition } from "effect-spec-agents/tools"
import type { AuditRecord } from "../AuditRepository.ts"
import type { Approval } from "../Records.ts"
import { ownerOf } from "../Repositories.ts"
import { approvedArguments } from "./approvals.ts"
import { auditRecord } from "./auditRecords.ts"
import type { Entry } from "./journal.ts"
import { isStepNote } from "./planSteps.ts"
import { resultEntry } from "./results.ts"
import type { Session } from "./session.ts"
import type { Call, ToolResult } from "./transcript.ts"

/** A step that a call has applied. */
export interface AppliedStep {
  readonly callId: string
  readonly tool: ToolDefinition
  readonly arguments: Schema.JsonObject
  readonly approval: Approval | undefined
}

/** The audit records of one call of a tool: one for each time that a wrapper tries it. */
export interface Trail {
  /** Marks the start of a try. */
  readonly begin: Effect.Effect<void>
  readonly reachedGate: (decoded: Schema.JsonObject) => void
  /** Gives each of these a record too, if the call succeeds. */
  readonly standsFor: (steps: ReadonlyArray<AppliedStep>) => void
  /** Marks a try as failed. That makes a record of its own only if another try follows. */
  readonly failed: (code: string) => Effect.Effect<void>
  /** All the records, the last with this outcome. Its id stays the same, so it is stored at most once. */
  readonly close: (outcome: string, asked?: Approval) => Effect.Effect<ReadonlyArray<AuditRecord>>
  /** What stores a result together with the records. */
  readonly entry: (result: ToolResult) => Effect.Effect<Entry>
}

const outcomeOf = ({ value, isFailure }: ToolResult) =>
  isFailure ? (value as { error: { code: string } }).error.code : "ok"

export const makeTrail = (
  session: Session,
  call: Call,
  tool: ToolDefinition | undefined,
  approval: Approval | undefined
): Trail => {
  const { runId, agent, deps } = session.run
  const earlier: Array<AuditRecord> = []
  let [id, args] = [crypto.randomUUID(), approval ? approvedArguments(approval) : call.params]
  let startedAt: number | undefined
  let steps: ReadonlyArray<AppliedStep> = []
  let lastFailure: AuditRecord | undefined

  const record = (outcome: string, asked?: Approval, step?: AppliedStep) =>
    Effect.suspend(() =>
      auditRecord({
        id: step ? crypto.randomUUID() : id,
        owner: ownerOf(deps.user),
        ipAddress: deps.ipAddress,
        transport: "agent",
        place: { runId, agent, callId: step?.callId ?? call.id },
        name: step?.tool.name ?? call.name,
        // Without a tool, nothing says which of them are secret.
        arguments: step ? step.tool.mask(step.arguments) : tool ? tool.mask(args) : null,
        outcome,
        approval: asked ?? approval,
        startedAt
      })
    )
  const close: Trail["close"] = (outcome, asked) => {
    const applied = outcome === "ok" ? steps.map((step) => record(outcome, step.approval, step)) : []
    const own = record(outcome === "ok" && isStepNote(session.notes.get(call.id)) ? "planned" : outcome, asked)
    return Effect.map(Effect.all([...applied, own]), (last) => [...earlier, ...last])
  }

  return {
    begin: Effect.map(Clock.currentTimeMillis, (now) => {
      startedAt = now
      if (!lastFailure) return
      earlier.push(lastFailure)
      id = crypto.randomUUID()
      lastFailure = undefined
    }),
    reachedGate: (decoded) => (args = decoded),
    standsFor: (applied) => (steps = applied),
    failed: (code) => Effect.map(record(code), (failure) => void (lastFailure = failure)),
    close,
    entry: (result) =>
      Effect.map(close(outcomeOf(result)), (audit) => ({ audit, ...resultEntry(session, call, result) }))
  }
}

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
import { resultEntry } from "./results.ts"
import type { Session } from "./session.ts"
import type { Call, ToolResult } from "./transcript.ts"

/** The audit records of one call of a tool: one for each time that a wrapper tries it. */
export interface Trail {
  /** Marks the start of a try. */
  readonly begin: Effect.Effect<void>
  readonly reachedGate: (decoded: Schema.JsonObject) => void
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
  const { runId, agent, deps } = session.info({})
  const earlier: Array<AuditRecord> = []
  let [id, args] = [crypto.randomUUID(), approval ? approvedArguments(approval) : call.params]
  let startedAt: number | undefined
  let lastFailure: AuditRecord | undefined

  const record = (outcome: string, asked?: Approval) =>
    Effect.suspend(() =>
      auditRecord({
        id,
        owner: ownerOf(deps.user),
        ipAddress: deps.ipAddress,
        transport: "agent",
        place: { runId, agent, callId: call.id },
        name: call.name,
        // Without a tool, nothing says which of them are secret.
        arguments: tool ? tool.mask(args) : null,
        outcome,
        approval: asked ?? approval,
        startedAt
      })
    )
  const close: Trail["close"] = (outcome, asked) => Effect.map(record(outcome, asked), (last) => [...earlier, last])

  return {
    begin: Effect.map(Clock.currentTimeMillis, (now) => {
      startedAt = now
      if (!lastFailure) return
      earlier.push(lastFailure)
      id = crypto.randomUUID()
      lastFailure = undefined
    }),
    reachedGate: (decoded) => (args = decoded),
    failed: (code) => Effect.map(record(code), (failure) => void (lastFailure = failure)),
    close,
    entry: (result) =>
      Effect.map(close(outcomeOf(result)), (audit) => ({ ...resultEntry(session, call, result), audit }))
  }
}

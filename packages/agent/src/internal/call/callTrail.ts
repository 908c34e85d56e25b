import type * as Schema from "effect/Schema"
import type { ToolDefinition } from "effect-spec-agents/tools"
import type { AuditRecord } from "../../records/AuditRepository.ts"
import type { Approval } from "../../records/Records.ts"
import { ownerOf } from "../../records/Repositories.ts"
import { approvedArguments } from "../approval/approvals.ts"
import { type Attempt, auditRecord } from "./auditRecords.ts"
import type { Entry } from "../run/journal.ts"
import { isStepNote } from "../plan/steps.ts"
import { resultEntry } from "./results.ts"
import type { Session } from "../run/session.ts"
import type { Call, ToolResult } from "../conversation/transcript.ts"

/** A step that a call has applied. */
export interface AppliedStep {
  readonly callId: string
  readonly tool: ToolDefinition
  readonly arguments: Schema.JsonObject
  readonly approval: Approval | undefined
}

/** The audit records of one call of a tool: one for each time that a wrapper tries it. */
export class Trail {
  /** Each of these gets a record too, if the call succeeds. */
  steps: ReadonlyArray<AppliedStep> = []
  readonly #session: Session
  readonly #call: Call
  readonly #tool: ToolDefinition | undefined
  readonly #approval: Approval | undefined
  readonly #earlier: Array<AuditRecord> = []
  #id: string
  /** The decoded arguments, masked, once the call has reached its gate. */
  #decoded: Schema.Json | undefined
  #startedAt: number | undefined
  #lastFailure: AuditRecord | undefined

  constructor(session: Session, call: Call, tool: ToolDefinition | undefined, approval: Approval | undefined) {
    this.#id = session.journal.newId()
    this.#session = session
    this.#call = call
    this.#tool = tool
    this.#approval = approval
  }

  /** Without a tool, nothing says which of the arguments are secret. */
  #sent(): Schema.Json {
    return this.#tool?.mask(this.#approval ? approvedArguments(this.#approval) : this.#call.params) ?? null
  }

  #record(outcome: string, asked?: Approval, step?: AppliedStep): AuditRecord {
    const { run, journal } = this.#session
    const attempt: Attempt = {
      id: step ? journal.newId() : this.#id,
      owner: ownerOf(run.deps.user),
      ipAddress: run.deps.ipAddress,
      transport: "agent",
      place: { runId: run.runId, agent: run.agent, callId: step?.callId ?? this.#call.id },
      name: step?.tool.name ?? this.#call.name,
      arguments: step ? step.tool.mask(step.arguments) : (this.#decoded ?? this.#sent()),
      outcome,
      approval: asked ?? this.#approval,
      startedAt: this.#startedAt
    }
    return auditRecord(attempt, journal.now())
  }

  /** Marks the start of a try. */
  begin(): void {
    this.#startedAt = this.#session.journal.now()
    if (!this.#lastFailure) return
    this.#earlier.push(this.#lastFailure)
    this.#id = this.#session.journal.newId()
    this.#lastFailure = undefined
  }

  /** Masking copies them, so the tool cannot change its record. */
  reachedGate(decoded: Schema.JsonObject): void {
    this.#decoded = this.#tool?.mask(decoded)
  }

  /** Marks a try as failed. That makes a record of its own only if another try follows. */
  failed(code: string): void {
    this.#lastFailure = this.#record(code)
  }

  /** All the records, the last with this outcome. Its id stays the same, so it is stored at most once. */
  close(outcome: string, asked?: Approval): ReadonlyArray<AuditRecord> {
    const records = this.#earlier.slice()
    const isOk = outcome === "ok"
    if (isOk) for (const step of this.steps) records.push(this.#record(outcome, step.approval, step))
    records.push(this.#record(isOk && isStepNote(this.#session.notes.get(this.#call.id)) ? "planned" : outcome, asked))
    return records
  }

  /** What stores a result together with the records. */
  entry(result: ToolResult): Entry {
    const outcome = result.isFailure ? (result.value as { error: { code: string } }).error.code : "ok"
    return resultEntry(this.#session, this.#call, result, this.close(outcome))
  }
}

import type * as Schema from "effect/Schema"
import type { AuditSubject } from "#kernel"
import type { AuditRecord } from "../../records/AuditRepository.ts"
import type { Approval } from "../../records/Records.ts"
import { type Attempt, auditRecord } from "./auditRecords.ts"

/** What is known of a call before it is tried. */
export interface TrailOptions extends Pick<Attempt, "owner" | "ipAddress" | "transport" | "place" | "name"> {
  /** Its arguments as they were sent or approved. */
  readonly sent: unknown
  /** Absent for an unknown tool, where nothing says which of the arguments are secret. */
  readonly mask: ((args: unknown) => Schema.Json) | undefined
  readonly newId: () => string
  readonly now: () => number
}

/** A step of a plan that a call has applied. Its arguments are masked. */
export type AppliedStep = Pick<Attempt, "place" | "name" | "arguments" | "subjects" | "approval">

/** The audit records of one call: one for each time that a wrapper tries it. */
export class Trail {
  /** The approval that the call has, or asks for. */
  approval: Approval | undefined
  /** Set where the last try failed after it may have written. */
  mayHaveWritten = false
  /** Each of these gets a record too, if the call succeeds. */
  steps: ReadonlyArray<AppliedStep> = []
  readonly #call: TrailOptions
  readonly #earlier: Array<AuditRecord> = []
  readonly #found: Array<AuditSubject> = []
  /** The rows that were made since the call last came to its gate. */
  #created: Array<AuditSubject> = []
  #id: string
  /** The decoded arguments, masked, once the call has reached its gate. */
  #decoded: Schema.Json | undefined
  #startedAt: number | undefined
  #lastFailure: AuditRecord | undefined

  constructor(call: TrailOptions, approval?: Approval) {
    this.approval = approval
    this.#call = call
    this.#id = call.newId()
  }

  #record(outcome: string, step?: AppliedStep): AuditRecord {
    const { owner, ipAddress, transport, place, name, sent, mask, newId, now } = this.#call
    const { approval } = this
    // Any other end has undone the creation.
    const subjects = this.#found.concat(outcome === "ok" || outcome === "outcome_unknown" ? this.#created : [])
    const what = step ?? { place, name, subjects, arguments: this.#decoded ?? mask?.(sent) ?? null, approval }
    const id = step ? newId() : this.#id
    return auditRecord({ id, owner, ipAddress, transport, outcome, startedAt: this.#startedAt, ...what }, now())
  }

  /** Marks the start of a try. */
  begin(): void {
    this.#startedAt = this.#call.now()
    if (!this.#lastFailure) return
    this.#earlier.push(this.#lastFailure)
    this.#id = this.#call.newId()
    this.#lastFailure = undefined
  }

  /** Masking copies them, so the service cannot change its record. */
  reachedGate(decoded: Schema.JsonObject): void {
    this.#decoded = this.#call.mask?.(decoded)
    this.#created = []
  }

  /** Notes a row that the call is about. */
  about(subject: AuditSubject, isCreated: boolean): void {
    const subjects = isCreated ? this.#created : this.#found
    subjects.push(subject)
  }

  /** Marks a try as failed. That makes a record of its own only if another try follows. */
  failed(code: string): void {
    this.#lastFailure = this.#record(code)
  }

  /** The record that ends an approval which no longer showed what the call does. */
  stale(approval: Approval): AuditRecord {
    this.approval = approval
    return { ...this.#record("stale"), id: `${approval.id}:closed` }
  }

  /** All the records, the last with this outcome. Its id stays the same, so it is stored at most once. */
  close(outcome: string): ReadonlyArray<AuditRecord> {
    const steps = outcome === "ok" ? this.steps.map((step) => this.#record(outcome, step)) : []
    return [...this.#earlier, ...steps, this.#record(outcome)]
  }
}

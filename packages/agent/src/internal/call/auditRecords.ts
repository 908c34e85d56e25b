import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { AuditSubject } from "#kernel"
import type { AuditRecord } from "../../records/AuditRepository.ts"
import { orClosing } from "../../records/closingRecords.ts"
import type { Approval } from "../../records/Records.ts"
import type { Repositories } from "../../records/Repositories.ts"

// Anyone can cause a record, so its size must not be theirs to choose.
const longestArguments = 16_384
const longestText = 1000
const longestId = 200

const distinct = (subjects: ReadonlyArray<AuditSubject>): ReadonlyArray<AuditSubject> => {
  const cut = subjects.map(({ type, id }) => ({ type, id: id.slice(0, longestId) }))
  return [...new Map(cut.map((subject) => [`${subject.type}:${subject.id}`, subject])).values()]
}

const shortened = (args: Schema.Json): Schema.Json => {
  const text = JSON.stringify(args, (_, value) =>
    typeof value === "string" && value.length > longestText ? `${value.slice(0, longestText)}…` : value
  )
  return text.length <= longestArguments ? JSON.parse(text) : text.slice(0, longestArguments)
}

/** What is known of an attempt as it ends. `arguments` are masked already. */
export interface Attempt extends Pick<AuditRecord, "id" | "owner" | "transport" | "name" | "arguments" | "outcome"> {
  readonly ipAddress: string | undefined
  readonly place: Pick<AuditRecord, "runId" | "agent" | "callId">
  readonly subjects: ReadonlyArray<AuditSubject>
  readonly approval: Approval | undefined
  readonly startedAt: number | undefined
}

export const auditRecord = (attempt: Attempt, createdAt: number): AuditRecord => {
  const { place, ipAddress, approval, startedAt = createdAt } = attempt
  const fits = JSON.stringify(attempt.arguments).length <= longestArguments
  const record: AuditRecord = {
    id: attempt.id,
    owner: attempt.owner,
    transport: attempt.transport,
    name: attempt.name.slice(0, 100),
    arguments: fits ? attempt.arguments : shortened(attempt.arguments),
    outcome: attempt.outcome.slice(0, 100),
    durationMillis: Math.max(0, createdAt - startedAt),
    createdAt,
    ...place,
    ...(attempt.subjects.length > 0 && { subjects: distinct(attempt.subjects) }),
    ...(!fits && { truncated: true }),
    ...(ipAddress !== undefined && { ipAddress }),
    ...(approval && { approvalId: approval.id }),
    ...(approval?.decision && { approver: approval.decision.by }),
    ...(approval?.exposure && { exposure: approval.exposure })
  }
  return orClosing(record, approval)
}

/** For a record that no commit carries. The attempt is over, so a store that fails cannot change its outcome. */
export const appendOrLog = ({ audit }: Repositories, record: AuditRecord): Effect.Effect<void> =>
  Effect.catch(audit.append(record), (error) =>
    Effect.logError(`The audit record of a call of "${record.name}" (${record.outcome}) could not be stored`, error)
  )

import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { AuditRecord } from "../AuditRepository.ts"
import type { Approval } from "../Records.ts"
import type { Repositories } from "../Repositories.ts"

// Anyone can cause a record, so its size must not be theirs to choose.
const longestArguments = 16_384
const longestText = 1000

const fitted = (args: Schema.Json): Pick<AuditRecord, "arguments" | "truncated"> => {
  if (JSON.stringify(args).length <= longestArguments) return { arguments: args }
  const text = JSON.stringify(args, (_, value) =>
    typeof value === "string" && value.length > longestText ? `${value.slice(0, longestText)}…` : value
  )
  return {
    arguments: text.length <= longestArguments ? JSON.parse(text) : text.slice(0, longestArguments),
    truncated: true
  }
}

/** What is known of an attempt as it ends. `arguments` are masked already. */
export interface Attempt extends Pick<AuditRecord, "id" | "owner" | "transport" | "name" | "arguments" | "outcome"> {
  readonly ipAddress: string | undefined
  readonly place: Pick<AuditRecord, "runId" | "agent" | "callId">
  readonly approval: Approval | undefined
  readonly startedAt: number | undefined
}

export const auditRecord = ({
  ipAddress,
  place,
  approval,
  startedAt,
  ...attempt
}: Attempt): Effect.Effect<AuditRecord> =>
  Effect.map(Clock.currentTimeMillis, (createdAt) => ({
    createdAt,
    ...attempt,
    ...place,
    ...fitted(attempt.arguments),
    name: attempt.name.slice(0, 100),
    outcome: attempt.outcome.slice(0, 100),
    ...(ipAddress !== undefined && { ipAddress }),
    ...(approval && { approvalId: approval.id }),
    ...(approval?.decision && { approver: approval.decision.by }),
    durationMillis: Math.max(0, createdAt - (startedAt ?? createdAt))
  }))

/** For a record that no commit carries. The attempt is over, so a store that fails cannot change its outcome. */
export const appendOrLog = ({ audit }: Repositories, record: AuditRecord): Effect.Effect<void> =>
  Effect.catch(audit.append(record), (error) =>
    Effect.logError(`The audit record of a call of "${record.name}" (${record.outcome}) could not be stored`, error)
  )

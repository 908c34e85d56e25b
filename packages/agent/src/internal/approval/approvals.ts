import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import * as String from "effect/String"
import { type NotPermitted, ServiceValidationError } from "effect-spec-agents"
import type { ToolDefinition } from "effect-spec-agents/tools"
import type { Approval, ApprovalDecision } from "../../records/Records.ts"

const lifetime = Duration.toMillis("7 days")

/** What a call that stopped at the gate needs decided. */
export type Question = Pick<Approval, "arguments" | "fixed" | "decider" | "rehearsed" | "isPlan"> &
  Partial<Pick<Approval, "tool">>

export const approvedArguments = (approval: Approval): Approval["arguments"] =>
  approval.decision?.arguments ?? approval.arguments

const strictness: ReadonlyArray<Approval["decider"]> = ["owner", "approver", "other_approver"]

/** Whether this approval says yes to these very arguments, from someone who counts for this question. */
export const answers = (approval: Approval | undefined, question: Question): boolean =>
  (approval?.status === "approved" || approval?.status === "used") &&
  strictness.indexOf(approval.decider) >= strictness.indexOf(question.decider) &&
  Equal.equals(approvedArguments(approval), question.arguments)

export const summaryOf = ({ name, summary }: Pick<ToolDefinition, "name" | "summary">): string =>
  summary ?? String.capitalize(name.replace(/[_-]+/g, " "))

export const newApproval = (
  tool: Pick<ToolDefinition, "name" | "summary" | "confirm">,
  call: Pick<Approval, "owner" | "runId" | "rootRunId" | "callId" | "agent">,
  question: Question
): Effect.Effect<Approval> =>
  Effect.map(Clock.currentTimeMillis, (createdAt) => ({
    ...question,
    ...call,
    id: crypto.randomUUID(),
    tool: question.tool ?? tool.name,
    summary: summaryOf(tool),
    ...(tool.confirm !== undefined && { confirm: tool.confirm }),
    status: "pending",
    createdAt,
    expiresAt: createdAt + lifetime
  }))

/** A decision as it is stored. Changed arguments are decoded first, and what the server fixed stays fixed. */
export const toDecision: (
  approval: Approval,
  revise: ToolDefinition["revise"],
  by: string,
  answer: { readonly reason?: string | undefined; readonly arguments?: unknown }
) => Effect.Effect<ApprovalDecision, ServiceValidationError | NotPermitted> = Effect.fnUntraced(
  function* (approval, revise, by, answer) {
    if (approval.isPlan && answer.arguments !== undefined) {
      return yield* ServiceValidationError.at([], "A plan cannot be changed. Deny it, and say what should differ.")
    }
    const revised =
      answer.arguments === undefined
        ? approval.arguments
        : yield* revise(approval.arguments, approval.fixed, answer.arguments)
    return {
      by,
      at: yield* Clock.currentTimeMillis,
      ...(answer.reason && { reason: answer.reason }),
      ...(!Equal.equals(revised, approval.arguments) && { arguments: revised })
    }
  }
)

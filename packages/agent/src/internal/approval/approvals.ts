import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import * as String from "effect/String"
import { type NotPermitted, ServiceValidationError } from "effect-spec-agents"
import type { ToolDefinition } from "effect-spec-agents/tools"
import type { Approval, ApprovalDecision, AskedAgain } from "../../records/Records.ts"
import { maskedArguments, secretsIn } from "../../records/SecretPaths.ts"
import { marked, type Masking, withSecretsKept } from "./secrets.ts"

const lifetime = Duration.toMillis("7 days")

/** What a call that stopped at the gate needs decided. */
export type Question = Pick<Approval, "arguments" | "fixed" | "decider" | "rehearsed" | "isPlan" | "askedAgain"> &
  Partial<Pick<Approval, "tool">>

export const approvedArguments = (approval: Approval): Approval["arguments"] =>
  approval.decision?.arguments ?? approval.arguments

/** The same, as people and models may see them. */
export const shownArguments = (approval: Approval): Approval["arguments"] => {
  const [asked, { arguments: changed, secrets } = {}] = [maskedArguments(approval), approval.decision]
  if (!changed) return asked
  // Release 0.1 did not note where a decision's secrets are.
  return maskedArguments({
    arguments: changed,
    secrets: secrets ?? (approval.secrets ? secretsIn(changed, asked) : [])
  })
}

const strictness: ReadonlyArray<Approval["decider"]> = ["owner", "approver", "other_approver"]

/** Whether this approval says yes to these very arguments, from someone who counts for this question. */
export const answers = (approval: Approval | undefined, question: Question): boolean =>
  (approval?.status === "approved" || approval?.status === "used") &&
  strictness.indexOf(approval.decider) >= strictness.indexOf(question.decider) &&
  Equal.equals(approvedArguments(approval), question.arguments)

/** Why a call that has been granted one approval needs another. */
export const whyAgain = (granted: Approval, next: Question): AskedAgain => {
  if (!Equal.equals(approvedArguments(granted), next.arguments)) return "arguments_changed"
  const isOthers = next.isPlan
    ? Equal.equals(granted.rehearsed, next.rehearsed)
    : strictness.indexOf(next.decider) > strictness.indexOf(granted.decider)
  return isOthers ? "further_approval" : "stale"
}

/** What a model is told of an approval that does not let its call pass. Its owner withdraws one, or else a deploy. */
export const whyRefused = ({ status, decision }: Approval, isToolGone: boolean): string => {
  if (status === "denied") return `The call was denied${decision?.reason ? `: ${decision.reason}` : "."}`
  if (status === "withdrawn" && !isToolGone) return "The user withdrew the request, so the call did not run."
  if (status === "withdrawn")
    return "The tool was removed or changed while the call waited for approval, so it did not run. If it is still wanted, use the tools that you have now."
  return decision
    ? "The call was approved, but the approval expired before it ran."
    : "Nobody approved the call in time."
}

export const summaryOf = ({ name, summary }: Pick<ToolDefinition, "name" | "summary">): string =>
  summary ?? String.capitalize(name.replace(/[_-]+/g, " "))

export const newApproval = (
  tool: Pick<ToolDefinition, "name" | "summary" | "confirm"> & Masking,
  call: Pick<Approval, "owner" | "runId" | "rootRunId" | "callId" | "agent">,
  question: Question
): Effect.Effect<Approval> =>
  Effect.map(Clock.currentTimeMillis, (createdAt) => ({
    ...question,
    ...call,
    ...marked(tool, question.arguments),
    id: crypto.randomUUID(),
    tool: question.tool ?? tool.name,
    summary: summaryOf(tool),
    ...(tool.confirm !== undefined && { confirm: tool.confirm }),
    status: "pending",
    createdAt,
    expiresAt: createdAt + lifetime
  }))

/** What it takes to read an approver's changes to a tool's arguments. */
export type Reviser<R = never> = Pick<ToolDefinition<R>, "revise" | "objection"> & Masking

/** A secret that is left out stays, unless the changed arguments have no place for it, as in another member of a union. */
const revised = (approval: Approval, { revise }: Reviser, changed: Schema.JsonObject) => {
  const read = (omitted: "kept" | "dropped") =>
    Effect.flatMap(Effect.fromResult(withSecretsKept(approval, changed, omitted)), (whole) =>
      revise(approval.arguments, approval.fixed, whole)
    )
  return approval.secrets
    ? Effect.catch(read("kept"), (error) => Effect.mapError(read("dropped"), () => error))
    : read("kept")
}

/** A decision as it is stored. Changed arguments are decoded first, and what the server fixed stays fixed. */
export const toDecision: (
  approval: Approval,
  tool: Reviser | undefined,
  by: string,
  answer: { readonly reason?: string | undefined; readonly arguments?: Schema.JsonObject | undefined }
) => Effect.Effect<ApprovalDecision, ServiceValidationError | NotPermitted> = Effect.fnUntraced(function* (
  approval,
  tool,
  by,
  { reason, arguments: changed }
) {
  const decision = { by, at: yield* Clock.currentTimeMillis, ...(reason && { reason }) }
  if (changed === undefined) return decision
  if (approval.isPlan)
    return yield* ServiceValidationError.at([], "A plan cannot be changed. Deny it, and say what should differ.")
  if (!tool) return yield* ServiceValidationError.at([], "The tool is no longer served, so they cannot be checked.")
  const args = yield* revised(approval, tool, changed)
  return Equal.equals(args, approval.arguments) ? decision : { ...decision, ...marked(tool, args) }
})

/** What an approver changed a call's arguments to, if one did, as its owner and its model may see them. */
export const editedArguments = (approvals: ReadonlyArray<Approval>): Schema.Json | undefined => {
  const last = approvals.at(-1)
  return last && approvals.some(({ decision }) => decision?.arguments)
    ? visible(shownArguments(last), last.fixed)
    : undefined
}

/** The arguments less the server's own, which a bulk call has in each of its items. */
export const visible = (args: Schema.Json, fixed: ReadonlyArray<string>): Schema.Json =>
  Predicate.isObject(args)
    ? Object.fromEntries(
        Object.entries(args as Schema.JsonObject)
          .filter(([name]) => !fixed.includes(name))
          .map(([name, value]) => [
            name,
            name === "items" && Array.isArray(value) ? value.map((item) => visible(item, fixed)) : value
          ])
      )
    : args

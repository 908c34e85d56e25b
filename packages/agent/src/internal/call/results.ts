import type * as Schema from "effect/Schema"
import type { ToolDefinition, ToolError } from "effect-spec-agents/tools"
import { nearestNames, toJsonValue } from "#kernel"
import type { Approval } from "../../records/Records.ts"
import { editedArguments, whyRefused } from "../approval/approvals.ts"
import type { Entry } from "../run/journal.ts"
import type { Session } from "../run/session.ts"
import { type ToolUse, failure, type ToolResult } from "../conversation/transcript.ts"
import { isStepNote } from "../plan/steps.ts"
import { clean } from "../trust/labels.ts"
import type { Trail } from "./trail.ts"

// What the model is told.

const encoder = new TextEncoder()

const limitOf = ({ agent }: Session): number => agent.maxResultBytes ?? 100_000

const fits = (value: Schema.Json, limit: number): boolean => {
  const text = JSON.stringify(value)
  // No character takes more than three bytes.
  return text.length * 3 <= limit || encoder.encode(text).length <= limit
}

/** The result is a copy, since the value may be the app's own, and change. */
export const success = (session: Session, tool: ToolDefinition, value: Schema.Json): ToolResult => {
  if (value === unpresented) return { value, isFailure: false, label: clean }
  const limit = limitOf(session)
  const copy = toJsonValue(value)
  if (fits(copy, limit)) return { value: copy, isFailure: false }
  const size = `The result is larger than ${limit} bytes.`
  if (tool.readOnly) {
    return failure(
      "too_large",
      `${size} Ask for less: ${tool.traits.paged ? 'a smaller "limit", or more filters' : "narrow the arguments"}.`
    )
  }
  const message = `The call succeeded; do not repeat it. ${size} Look up the part that you need.`
  return { value: { done: true, code: "too_large", message }, isFailure: false, label: clean }
}

/** For a write that went through, and whose result was then lost. */
export const unpresented: Schema.Json = {
  done: true,
  message: "The call succeeded; do not repeat it. Its result could not be shown. Look up what you need."
}

/** A refusal that is too large keeps its code and the start of its message. */
export const refused = (
  session: Session,
  { code, message, issues }: Pick<ToolError, "code" | "message" | "issues">
): ToolResult => {
  const whole = failure(code, message, issues && { issues: issues.map((issue) => ({ ...issue })) })
  return fits(whole.value, limitOf(session)) ? whole : failure(code, message.slice(0, 1000))
}

export const unknownTool = ({ tools }: Session, name: string): ToolResult => {
  const nearest = nearestNames(name, tools.keys(), 3)
  const hint = nearest.length === 0 ? "You have no tools." : `The nearest names are: ${nearest.join(", ")}.`
  return failure("unknown_tool", `There is no tool named ${JSON.stringify(name.slice(0, 100))}. ${hint}`)
}

/** For an approval that was denied or withdrawn, or that was not decided and used in time. */
export const denied = (session: Session, approval: Approval): ToolResult => {
  const tool = session.tools.get(approval.tool)
  const isToolGone = !tool || (approval.decider !== "owner" && !tool.mayApprove)
  return refused(session, { code: "denied", message: whyRefused(approval, isToolGone) })
}

export const resultMessage = (
  { id, name }: ToolUse,
  { value, isFailure, label = clean }: ToolResult
): NonNullable<Entry["message"]> => ({
  message: { role: "tool", content: [{ type: "tool-result", id, name, isFailure, result: value }] },
  callId: id,
  label
})

/** Stores a result with its audit records, and uses up the call's approval. If an approver changed the arguments, the model is told to what. */
export const resultEntry = ({ journal, notes }: Session, call: ToolUse, result: ToolResult, trail: Trail): Entry => {
  const { value, isFailure } = result
  const planned = isStepNote(notes.get(call.id))
  const outcome = isFailure ? (value as { error: { code: string } }).error.code : planned ? "planned" : "ok"
  const approvals = journal.approvals.filter(({ callId }) => callId === call.id)
  const last = approvals.at(-1)
  const edited = editedArguments(approvals)
  const edit = edited !== undefined && { editedArguments: edited }
  const note = [
    !isFailure && notes.get(call.id),
    edit && `The approver changed the arguments to ${JSON.stringify(edited)}.`
  ]
    .filter(Boolean)
    .join(" ")
  return {
    message: { ...resultMessage(call, result), ...(note && { note }), ...edit },
    audit: trail.close(outcome),
    useApproval: last?.status === "approved" ? last.id : undefined,
    events: [
      {
        type: "tool_result",
        callId: call.id,
        tool: call.name,
        result: value,
        isFailure,
        ...edit,
        ...(outcome === "planned" && { isPlanned: true })
      }
    ]
  }
}

import type * as Schema from "effect/Schema"
import { nearestNames } from "effect-spec-agents"
import type { ToolDefinition, ToolError } from "effect-spec-agents/tools"
import type { Approval } from "../Records.ts"
import type { Entry } from "./journal.ts"
import type { Session } from "./session.ts"
import { type Call, failure, type ToolResult } from "./transcript.ts"

// What the model is told.

const encoder = new TextEncoder()

export const success = ({ agent }: Session, tool: ToolDefinition, value: Schema.Json): ToolResult => {
  const limit = agent.maxResultBytes ?? 100_000
  const text = JSON.stringify(value)
  if (text.length * 3 <= limit || encoder.encode(text).length <= limit) return { value, isFailure: false }
  const size = `The result is larger than ${limit} bytes.`
  if (tool.readOnly) {
    return failure(
      "too_large",
      `${size} Ask for less: ${tool.traits.paged ? 'a smaller "limit", or more filters' : "narrow the arguments"}.`
    )
  }
  const message = `The call succeeded; do not repeat it. ${size} Look up the part that you need.`
  return { value: { done: true, code: "too_large", message }, isFailure: false }
}

export const refused = ({ code, message, issues }: Pick<ToolError, "code" | "message" | "issues">): ToolResult =>
  failure(code, message, issues && { issues: issues.map((issue) => ({ ...issue })) })

export const unknownTool = ({ tools }: Session, name: string): ToolResult => {
  const nearest = nearestNames(name, tools.keys(), 3)
  const hint = nearest.length === 0 ? "You have no tools." : `The nearest names are: ${nearest.join(", ")}.`
  return failure("unknown_tool", `There is no tool named ${JSON.stringify(name.slice(0, 100))}. ${hint}`)
}

/** For an approval that was denied, or that nobody decided in time. */
export const denied = ({ status, decision }: Approval): ToolResult =>
  failure(
    "denied",
    status === "denied"
      ? `The call was denied${decision?.reason ? `: ${decision.reason}` : "."}`
      : "Nobody approved the call in time."
  )

/** Stores a result. If an approver changed the arguments, the model is told which. */
export const resultEntry = (call: Call, { value, isFailure }: ToolResult, approval?: Approval): Entry => {
  const changed = approval?.decision?.arguments
  const shown = changed && JSON.stringify(changed, (key, item) => (approval.fixed.includes(key) ? undefined : item))
  return {
    message: {
      message: {
        role: "tool",
        content: [{ type: "tool-result", id: call.id, name: call.name, isFailure, result: value }]
      },
      callId: call.id,
      ...(shown && { note: `The approver changed the arguments to ${shown}.` })
    },
    events: [{ type: "tool_result", callId: call.id, tool: call.name, result: value, isFailure }]
  }
}

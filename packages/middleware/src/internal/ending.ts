import { isAiError } from "effect/ai/AiError"
import * as Cause from "effect/Cause"
import * as Exit from "effect/Exit"
import { ApprovalRequired } from "effect-spec-agents"
import { type Capability, RunError } from "effect-spec-agents/agent"
import { ModelFailure } from "effect-spec-agents/models"
import { ToolError } from "effect-spec-agents/tools"

/** How a run or a call ended. It holds a code and never a message, which could quote content. */
export interface Ending {
  readonly kind: "finished" | "paused" | "stopped" | "failed"
  readonly outcome: string
}

export const endingOf = (exit: Exit.Exit<unknown, unknown>): Ending => {
  if (Exit.isSuccess(exit)) return { kind: "finished", outcome: "ok" }
  if (Cause.hasInterruptsOnly(exit.cause)) return { kind: "stopped", outcome: "interrupted" }
  const error = Cause.hasDies(exit.cause) ? undefined : Cause.squash(exit.cause)
  if (error instanceof ApprovalRequired) return { kind: "paused", outcome: "awaiting_approval" }
  if (error instanceof ToolError || error instanceof RunError) return { kind: "failed", outcome: error.code }
  return { kind: "failed", outcome: isAiError(error) ? ModelFailure.of(error).code : "internal" }
}

export const runEndingOf = (exit: Exit.Exit<Capability.RunOutcome, unknown>): Ending => {
  if (Exit.isFailure(exit)) return endingOf(exit)
  const { status } = exit.value
  return { kind: status === "awaiting_approval" || status === "step_limit" ? "paused" : "finished", outcome: status }
}

/** A stream that breaks off may still succeed, so the reply's own parts have the last word. */
export const replyEndingOf = (
  exit: Exit.Exit<unknown, unknown>,
  parts: ReadonlyArray<Capability.ModelPart>
): Ending => {
  const reason = parts.findLast((part) => part.type === "finish")?.reason ?? "unknown"
  const isBroken = Exit.isSuccess(exit) && ["unknown", "other", "error"].includes(reason)
  return isBroken || parts.some((part) => part.type === "error")
    ? { kind: "failed", outcome: "broken_reply" }
    : Exit.isSuccess(exit)
      ? { kind: "finished", outcome: reason }
      : endingOf(exit)
}

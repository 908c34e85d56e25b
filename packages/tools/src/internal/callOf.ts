import type { Call } from "effect-spec-agents"
import type { CallInfo } from "../RunContext.ts"

/** A tool call, as its spec is told of it. */
export const callOf = ({ toolName, deps, idempotencyKey, runId, conversationId, agent }: CallInfo): Call => ({
  action: toolName,
  transport: "agent",
  ipAddress: deps.ipAddress,
  idempotencyKey,
  run: { runId, conversationId, agent }
})

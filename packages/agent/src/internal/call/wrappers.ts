import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import * as Semaphore from "effect/Semaphore"
import { type CallOrigin, Progress } from "effect-spec-agents"
import { AgentDeps, RunContext, type RunServices, type Tool } from "effect-spec-agents/tools"
import { asOuterCall, CurrentOrigin } from "#kernel"
import type { ToolOutcome } from "../../Capability.ts"
import type { Session } from "../run/session.ts"

/** The same for a call after any pause or crash. */
export const idempotencyKeyOf = ({ journal }: Session, callId: string): string => `${journal.run.id}:${callId}`

/** Runs a call inside the capabilities' wrappers, with the services of a call. */
export const throughCapabilities = (
  session: Session,
  call: { readonly tool: Tool.Tool; readonly callId: string; readonly arguments: Schema.Json },
  run: () => ToolOutcome<RunServices>
): ToolOutcome => {
  const { agent, journal } = session
  const { tool, callId } = call
  const [idempotencyKey, retryCount] = [idempotencyKeyOf(session, callId), journal.transcript.failuresInARow(tool.name)]
  const info = session.info({ toolName: tool.name, retryCount, idempotencyKey, ...call }, callId)
  const { deps } = info
  // Whatever a tool goes on to dispatch is the agent's doing too.
  const origin: CallOrigin = {
    request: deps.callContext?.request,
    transport: "agent",
    ipAddress: deps.ipAddress,
    idempotencyKey
  }
  const wrappers = agent.capabilities.flatMap(({ wrapToolCall }) => wrapToolCall ?? [])
  // A wrapper is handed a `next` that needs nothing: the services below stand around all of them.
  const once = asOuterCall(idempotencyKey, Effect.suspend(run)) as ToolOutcome
  const wrapped = wrappers.reduceRight(
    (next, wrap) => Effect.suspend(() => wrap(next, info) as ToolOutcome),
    wrappers.length > 0 ? Semaphore.makeUnsafe(1).withPermit(once) : once
  )
  return Effect.updateContext(wrapped, (context: Context.Context<never>) =>
    context.pipe(
      Context.add(RunContext, info),
      Context.add(AgentDeps, deps),
      Context.add(Progress, deps.progress),
      Context.add(CurrentOrigin, origin)
    )
  )
}

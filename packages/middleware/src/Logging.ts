import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Severity } from "effect/LogLevel"
import type { Capability } from "effect-spec-agents/agent"
import { makeDisclosure } from "./internal/disclosure.ts"
import { type Ending, endingOf, replyEndingOf, runEndingOf } from "./internal/ending.ts"
import { watch, watchReply } from "./internal/watch.ts"

export interface Options {
  /** `"Info"` unless set. Failures are warnings. */
  readonly level?: Severity | undefined
  /** Adds tools' arguments and results, and the answer. For an agent whose tools take secrets, only masked arguments. */
  readonly content?: boolean | undefined
}

/**
 * Logs each run, model call and tool call as it ends, through Effect's logger. The details are annotations.
 *
 * ```ts
 * Agent.make("support", { capabilities: [Logging.make({ level: "Debug" })] })
 * ```
 */
export const make = ({ level = "Info", content = false }: Options = {}): Capability.Capability => {
  const { showsText, ...disclosure } = makeDisclosure(content)
  const log = (what: string, { kind, outcome }: Ending, millis: number, details: Record<string, unknown>) =>
    Effect.annotateLogs(Effect.logWithLevel(kind === "failed" ? "Warn" : level)(`${what} ${kind}`), {
      outcome,
      millis: Math.round(millis),
      ...details
    })

  return {
    ...disclosure,

    wrapRun: (next, run) =>
      watch(next, (exit, millis) => {
        const isAnswer = Exit.isSuccess(exit) && exit.value.status === "completed"
        return log("Run", runEndingOf(exit), millis, {
          conversationId: run.conversationId,
          principal: run.deps.user.id,
          ...run.usage,
          ...(isAnswer && showsText(run.agent) && { answer: exit.value.text })
        })
      }),

    wrapModelCall: (next, request) =>
      watchReply(next(request), (exit, millis, parts) => {
        const usage = parts.findLast((part) => part.type === "finish")?.usage
        return log("Model call", replyEndingOf(exit, parts), millis, {
          step: request.step,
          model: `${request.model.provider}:${request.model.name}`,
          ...(usage && { tokensIn: usage.inputTokens.total, tokensOut: usage.outputTokens.total })
        })
      }),

    wrapToolCall: (next, call) =>
      watch(next, (exit, millis) =>
        log("Tool call", endingOf(exit), millis, {
          tool: call.toolName,
          callId: call.callId,
          ...(content && { arguments: call.tool.mask(call.arguments) }),
          ...(Exit.isSuccess(exit) && showsText(call.agent) && { result: exit.value })
        })
      )
  }
}

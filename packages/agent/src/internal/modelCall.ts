import * as AiError from "effect/ai/AiError"
import * as Prompt from "effect/ai/Prompt"
import type * as Response from "effect/ai/Response"
import * as AiTool from "effect/ai/Tool"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import type * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { ModelSettings } from "effect-spec-agents/models"
import { type ToolDefinition, Usage } from "effect-spec-agents/tools"
import type { ModelPart, ModelReply, ModelRequest } from "../Capability.ts"
import { RunError } from "../RunError.ts"
import { toMessage } from "./reply.ts"
import type { Session } from "./session.ts"
import { partsOf, textOf } from "./transcript.ts"

/** The backoff stops growing here, and a provider that asks for a longer wait is not waited for. */
const longestWait = Duration.minutes(2)

const declarations = new WeakMap<ToolDefinition<unknown>["inputSchema"], AiTool.Any>()

const declare = ({ name, description, inputSchema }: ToolDefinition<unknown>): AiTool.Any => {
  const known = declarations.get(inputSchema)
  if (known?.name === name && known.description === description) return known
  const tool = AiTool.dynamic(name, { description, parameters: inputSchema })
  declarations.set(inputSchema, tool)
  return tool
}

const send = ({ model }: Session, { prompt, tools, settings }: ModelRequest): ModelReply =>
  model.service
    .streamText({
      prompt,
      toolkit: {
        tools: Object.fromEntries(tools.map((tool) => [tool.name, declare(tool)])),
        handle: () => Effect.die("The loop runs the tools.")
      },
      disableToolCallResolution: true,
      toolCallValidation: "deferred"
    })
    .pipe(Stream.provideService(ModelSettings, settings)) as ModelReply

const usageOf = ({ inputTokens, outputTokens }: Response.Usage): Usage => {
  const {
    total = 0,
    cacheRead = 0,
    cacheWrite = 0,
    uncached = Math.max(0, total - cacheRead - cacheWrite)
  } = inputTokens
  return {
    inputTokens: uncached,
    cacheReadTokens: cacheRead,
    cacheWriteTokens: cacheWrite,
    outputTokens: outputTokens.total ?? 0
  }
}

const brokenOff = (description: string) =>
  AiError.make({ module: "Agent", method: "step", reason: new AiError.InternalProviderError({ description }) })

// A provider's own words may quote the account or the request, so they go to the log alone.
const explanations: Partial<Record<AiError.AiError["reason"]["_tag"], string>> = {
  AuthenticationError: "The model provider refused the API key.",
  QuotaExhaustedError: "The model provider's quota is used up.",
  RateLimitError: "The model provider is busy. Try again later.",
  NetworkError: "The model provider could not be reached.",
  ContentPolicyError: "The model provider refused the content.",
  InvalidRequestError: "The model provider refused the request."
}

const toRunError = (cause: AiError.AiError) =>
  new RunError({
    code: "model_error",
    message: explanations[cause.reason._tag] ?? "The model did not give a whole reply.",
    cause
  })

const requestOf = ({ agent, instructions, history, tools }: Session, ambient: ModelSettings): ModelRequest => ({
  prompt: Prompt.fromMessages(
    instructions ? [Prompt.makeMessage("system", { content: instructions }), ...history()] : history()
  ),
  tools: [...tools.values()],
  settings: {
    temperature: agent.temperature ?? ambient.temperature,
    reasoning: agent.reasoning ?? ambient.reasoning,
    maxTokens: agent.maxTokens ?? ambient.maxTokens ?? 8192,
    enableCache: agent.enableCache ?? ambient.enableCache ?? true
  }
})

const attempt = Effect.fnUntraced(function* (session: Session, request: ModelRequest, step: number) {
  const { agent, journal } = session
  let [usage, streamed] = [Usage.zero, false]
  // Counted beneath the wrappers: what a guard rejects was still paid for, and what a cache answers was not.
  const counted = (request: ModelRequest) =>
    Stream.mapArray(send(session, request), (parts) => {
      for (const part of parts) {
        if (part.type !== "finish") continue
        usage = Usage.sum(usage, usageOf(part.usage))
        journal.spend(usageOf(part.usage))
      }
      return parts
    })
  const wrapped = (agent.capabilities ?? []).reduceRight<(request: ModelRequest) => ModelReply>(
    (next, { wrapModelCall }) => (wrapModelCall ? (request) => wrapModelCall(next, request, session.info({})) : next),
    counted
  )

  const parts: Array<ModelPart> = []
  const receive = (chunk: ReadonlyArray<ModelPart>) => {
    for (const part of chunk) {
      if (part.type === "error") return Effect.fail(brokenOff(String(part.error)))
      parts.push(part)
      if ((part.type !== "text-delta" && part.type !== "reasoning-delta") || part.delta === "") continue
      streamed = true
      journal.emit({ type: part.type === "text-delta" ? "text_delta" : "reasoning_delta", step, delta: part.delta })
    }
    return Effect.void
  }
  const finishReason = yield* Stream.runForEachArray(wrapped(request), receive).pipe(
    Effect.flatMap(() => {
      const reason = parts.findLast((part) => part.type === "finish")?.reason ?? "unknown"
      const isEmpty = !parts.some(
        (part) => part.type === "tool-call" || (part.type === "text-delta" && part.delta.trim() !== "")
      )
      return ["unknown", "other", "error"].includes(reason) || (reason === "tool-calls" && isEmpty)
        ? Effect.fail(brokenOff(`The reply ended as "${reason}"`))
        : Effect.succeed(reason)
    }),
    Effect.onError(() => Effect.sync(() => streamed && journal.emit({ type: "step_discarded", step })))
  )
  return { parts, finishReason, usage }
})

/** Asks the model for its next reply, as often as the retry policy allows, and stores it. */
export const callModel: (session: Session) => Effect.Effect<void, RunError> = Effect.fnUntraced(function* (session) {
  const { agent, journal, model } = session
  const { times = 3, baseDelay = "1 second" } = agent.retry ?? {}
  const request = requestOf(session, yield* ModelSettings)
  const step = (journal.lastStep?.index ?? 0) + 1

  const persist = (retries: number): Effect.Effect<Effect.Success<ReturnType<typeof attempt>>, RunError> =>
    Effect.catchTag(
      attempt(session, request, step),
      "AiError",
      Effect.fnUntraced(function* (error) {
        const asked = error.retryAfter ?? Duration.zero
        if (!error.isRetryable || retries >= times || Duration.isGreaterThan(asked, longestWait))
          return yield* toRunError(error)
        const ceiling = Math.min(Duration.toMillis(baseDelay) * 2 ** retries, Duration.toMillis(longestWait))
        const backoff = ceiling * (yield* Random.nextBetween(0.5, 1))
        yield* Effect.sleep(Math.max(backoff, Duration.toMillis(asked)))
        return yield* persist(retries + 1)
      })
    )

  const { parts, finishReason, usage } = yield* persist(0)
  const isWhole = finishReason === "stop" || finishReason === "tool-calls"
  const message = toMessage(parts, journal.transcript, isWhole)
  const calls = (message ? partsOf(message) : []).filter((part) => part.type === "tool-call")
  // Providers say "stop" beside calls and "tool-calls" without any. The stored reason says what is there.
  const reason = !isWhole ? finishReason : calls.length > 0 ? "tool-calls" : "stop"
  yield* journal.commit({
    step: { provider: model.provider, model: model.name, finishReason: reason, usage },
    state: { text: message ? textOf(message) : "" },
    message: message && { message, provider: model.provider },
    events: calls.map(({ id, name, params }) => ({
      type: "tool_call",
      callId: id,
      tool: name,
      arguments: params as Schema.Json
    }))
  })
})

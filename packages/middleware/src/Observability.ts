import { isAiError } from "effect/ai/AiError"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Metric from "effect/Metric"
import * as Stream from "effect/Stream"
import { ParentSpan, type Span, type SpanKind } from "effect/Tracer"
import type { Capability } from "effect-spec-agents/agent"
import { ModelFailure } from "effect-spec-agents/models"
import { RunContext } from "effect-spec-agents/tools"
import { makeDisclosure } from "./internal/disclosure.ts"
import { type Ending, endingOf, replyEndingOf, runEndingOf } from "./internal/ending.ts"
import { finishReasonOf, inputMessages, outputMessages } from "./internal/genAiMessages.ts"
import { watch, watchReply } from "./internal/watch.ts"

export interface Options {
  /** Adds messages, and tools' arguments and results. For an agent whose tools take secrets, only masked arguments. */
  readonly content?: boolean | undefined
}

type Labels = Readonly<Record<string, string>>
type Attributes = Readonly<Record<string, unknown>>

const histogram = (name: string, unit: string, start: number, factor: number) =>
  Metric.histogram(name, {
    attributes: { unit },
    boundaries: Array.from({ length: 14 }, (_, at) => start * factor ** at)
  })

const tokenUsage = histogram("gen_ai.client.token.usage", "{token}", 1, 4)
const durations = {
  invoke_agent: histogram("gen_ai.invoke_agent.duration", "s", 0.1, 2),
  chat: histogram("gen_ai.client.operation.duration", "s", 0.01, 2),
  execute_tool: histogram("gen_ai.execute_tool.duration", "s", 0.01, 2)
}

/** The conventions' names, where they differ from ours. */
const providerNames = new Map([
  ["google", "gcp.gemini"],
  ["amazon-bedrock", "aws.bedrock"],
  ["bedrock", "aws.bedrock"],
  ["vertex", "gcp.vertex_ai"],
  ["azure", "azure.ai.openai"],
  ["mistral", "mistral_ai"],
  ["xai", "x_ai"]
])

/** The provider's words for these causes are about the account or the service, and quote no content. */
const impersonal: ReadonlyArray<ModelFailure.Code> = [
  "unknown_model",
  "key_refused",
  "quota_exhausted",
  "rate_limited",
  "unreachable"
]

const failureAttributes = (exit: Exit.Exit<unknown, unknown>, showsText: boolean): Attributes => {
  const error = Exit.isFailure(exit) && Cause.squash(exit.cause)
  if (!isAiError(error)) return {}
  const { code, status, detail } = ModelFailure.of(error)
  return {
    "http.response.status_code": status,
    "spec_agents.error.detail": showsText || impersonal.includes(code) ? detail : undefined
  }
}

interface Operation {
  readonly span: Span
  /** The attributes that have few values, and so suit metrics. */
  readonly labels: Labels
  readonly end: (ending: Ending, millis: number, attributes: Attributes) => Effect.Effect<void>
}

// The span is ended by hand. Effect would take a pause for an error, and export an error's message, which may quote content.
const begin = (name: keyof typeof durations, target: string, kind: SpanKind, own: Labels): Effect.Effect<Operation> => {
  const labels = { "gen_ai.operation.name": name, ...own }
  return Effect.map(Effect.makeSpan(`${name} ${target}`, { kind, attributes: labels }), (span) => ({
    span,
    labels,
    end: Effect.fnUntraced(function* ({ kind, outcome }, millis, attributes) {
      const failure = kind === "failed" ? { "error.type": outcome } : undefined
      for (const [key, value] of Object.entries({ ...attributes, ...failure, "spec_agents.outcome": outcome })) {
        if (value !== undefined) span.attribute(key, value)
      }
      span.end(yield* Clock.currentTimeNanos, failure ? Exit.fail(outcome) : Exit.void)
      yield* Metric.update(Metric.withAttributes(durations[name], { ...labels, ...failure }), millis / 1000)
    })
  }))
}

const countTokens = (labels: Labels, type: "input" | "output", tokens: number | undefined) =>
  tokens === undefined
    ? Effect.void
    : Metric.update(Metric.withAttributes(tokenUsage, { ...labels, "gen_ai.token.type": type }), tokens)

/**
 * Spans and metrics of runs, model calls and tool calls, by OpenTelemetry's GenAI conventions. Any tracer exports them.
 *
 * ```ts
 * Agent.make("support", { capabilities: [Observability.make()] })
 * ```
 */
export const make = ({ content = false }: Options = {}): Capability.Capability => {
  const { showsText, ...disclosure } = makeDisclosure(content)

  return {
    ...disclosure,

    wrapRun: (next, { agent, runId, conversationId }) =>
      Effect.flatMap(begin("invoke_agent", agent, "internal", { "gen_ai.agent.name": agent }), ({ span, end }) =>
        watch(Effect.provideService(next, ParentSpan, span), (exit, millis) =>
          end(runEndingOf(exit), millis, { "gen_ai.conversation.id": conversationId, "spec_agents.run.id": runId })
        )
      ),

    wrapModelCall: Effect.fnUntraced(function* (next, request, run) {
      const { model, settings, prompt } = request
      const { span, labels, end } = yield* begin("chat", model.name, "client", {
        "gen_ai.provider.name": providerNames.get(model.provider) ?? model.provider,
        "gen_ai.request.model": model.name
      })
      return watchReply(
        Stream.provideService(next(request), ParentSpan, span),
        (exit, millis, parts, millisToOutput) => {
          const [ending, finish] = [replyEndingOf(exit, parts), parts.findLast((part) => part.type === "finish")]
          const { inputTokens, outputTokens } = finish?.usage ?? {}
          const response = parts.find((part) => part.type === "response-metadata")
          const attributes = {
            "gen_ai.conversation.id": run.conversationId,
            "spec_agents.step": request.step,
            ...failureAttributes(exit, showsText(run.agent)),
            "gen_ai.request.max_tokens": settings.maxTokens,
            "gen_ai.request.temperature": settings.temperature,
            "gen_ai.request.reasoning.level": typeof settings.reasoning === "string" ? settings.reasoning : undefined,
            ...(request.isStructured && { "gen_ai.output.type": "json" }),
            ...(request.purpose === "step" && {
              "gen_ai.request.stream": true,
              "gen_ai.response.time_to_first_chunk": millisToOutput && millisToOutput / 1000
            }),
            "gen_ai.response.id": response?.id,
            "gen_ai.response.model": response?.modelId,
            "gen_ai.response.finish_reasons": [finishReasonOf(ending)],
            "gen_ai.usage.input_tokens": inputTokens?.total,
            "gen_ai.usage.cache_read.input_tokens": inputTokens?.cacheRead,
            "gen_ai.usage.cache_write.input_tokens": inputTokens?.cacheWrite,
            "gen_ai.usage.output_tokens": outputTokens?.total,
            "gen_ai.usage.reasoning.output_tokens": outputTokens?.reasoning,
            ...(showsText(run.agent) && {
              "gen_ai.input.messages": inputMessages(prompt),
              "gen_ai.output.messages": finish && outputMessages(parts, finishReasonOf(ending))
            })
          }
          return end(ending, millis, attributes).pipe(
            Effect.andThen(countTokens(labels, "input", inputTokens?.total)),
            Effect.andThen(countTokens(labels, "output", outputTokens?.total))
          )
        }
      )
    }, Stream.unwrap),

    wrapToolCall: Effect.fnUntraced(function* (next, { agent, toolName, callId, tool, arguments: args }) {
      const { conversationId } = yield* RunContext
      const { span, end } = yield* begin("execute_tool", toolName, "internal", {
        "gen_ai.agent.name": agent,
        "gen_ai.tool.name": toolName,
        "gen_ai.tool.type": "function"
      })
      return yield* watch(Effect.provideService(next, ParentSpan, span), (exit, millis) =>
        end(endingOf(exit), millis, {
          "gen_ai.conversation.id": conversationId,
          "gen_ai.tool.call.id": callId,
          ...(content && { "gen_ai.tool.call.arguments": JSON.stringify(tool.mask(args)) }),
          ...(Exit.isSuccess(exit) && showsText(agent) && { "gen_ai.tool.call.result": JSON.stringify(exit.value) })
        })
      )
    })
  }
}

import * as AiError from "effect/ai/AiError"
import type * as Response from "effect/ai/Response"
import * as AiTool from "effect/ai/Tool"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Stream from "effect/Stream"
import type { Mutable } from "effect/Types"
import { DirectModel } from "effect-spec-agents/models"
import { type ToolDefinition, Usage } from "effect-spec-agents/tools"
import type { ModelPart, ModelReply, ModelRequest } from "../Capability.ts"
import type { RunError } from "../RunError.ts"
import { usageOf } from "./meter.ts"
import type { Model } from "./model.ts"
import { describeFailure } from "./modelFailure.ts"
import type { Session } from "./session.ts"

/** A reply that reached its end. */
export interface Reply {
  readonly parts: ReadonlyArray<ModelPart>
  readonly finishReason: Response.FinishReason
  readonly usage: Usage
}

const declarations = new WeakMap<ToolDefinition<unknown>["inputSchema"], AiTool.Any>()

const declare = ({ name, description, inputSchema }: ToolDefinition<unknown>): AiTool.Any => {
  const known = declarations.get(inputSchema)
  if (known?.name === name && known.description === description) return known
  const tool = AiTool.dynamic(name, { description, parameters: inputSchema })
  declarations.set(inputSchema, tool)
  return tool
}

const send = (model: Model, { prompt, tools, settings }: ModelRequest): ModelReply =>
  DirectModel.stream(model.service, { prompt, tools: tools.map(declare), settings }) as ModelReply

const isEmpty = (metadata: object): boolean => {
  for (const _ in metadata) return false
  return true
}

const brokenOff = (description: string) =>
  AiError.make({ module: "Agent", method: "step", reason: new AiError.InternalProviderError({ description }) })

const finishOf = (parts: ReadonlyArray<ModelPart>, { purpose }: ModelRequest) => {
  const reason = parts.findLast((part) => part.type === "finish")?.reason ?? "unknown"
  const hasText = parts.some((part) => part.type === "text-delta" && part.delta.trim() !== "")
  const hasCall = parts.some((part) => part.type === "tool-call")
  const isUsable =
    purpose === "summary" ? hasText && reason !== "content-filter" : reason !== "tool-calls" || hasText || hasCall
  return ["unknown", "other", "error"].includes(reason) || !isUsable
    ? Effect.fail(brokenOff(`The reply ended as "${reason}"${isUsable ? "" : " with nothing to use"}`))
    : Effect.succeed(reason)
}

/** Sends one request through the capabilities, streams the reply, and tells in an event how it went. */
export const attempt: (
  session: Session,
  model: Model,
  request: ModelRequest
) => Effect.Effect<Reply, AiError.AiError | RunError> = Effect.fnUntraced(function* (session, model, request) {
  const { agent, journal } = session
  const { purpose, step } = request
  const clock = yield* Clock.Clock
  const startedAt = clock.currentTimeMillisUnsafe()
  let [usage, streamed] = [Usage.zero, false]
  let firstOutputAt: number | undefined

  // Counted beneath the wrappers: what a guard rejects was still paid for, and what a cache answers was not.
  const counted = (request: ModelRequest) =>
    Stream.mapArray(send(model, request), (parts) => {
      for (const part of parts) {
        if (firstOutputAt === undefined && (part.type.endsWith("-delta") || part.type === "tool-call"))
          firstOutputAt = clock.currentTimeMillisUnsafe()
        if (part.type !== "finish") continue
        usage = Usage.sum(usage, usageOf(part.usage))
        journal.spend(usageOf(part.usage))
      }
      return parts
    })
  const wrapped = (agent.capabilities ?? []).reduceRight<(request: ModelRequest) => ModelReply>(
    (next, { wrapModelCall }) => (wrapModelCall ? (request) => wrapModelCall(next, request, session.run) : next),
    counted
  )

  const parts: Array<ModelPart> = []
  /** The last of the parts, while deltas that add only text can be joined to it. */
  let joined: Mutable<Response.TextDeltaPart | Response.ReasoningDeltaPart> | undefined
  const receive = (chunk: ReadonlyArray<ModelPart>) => {
    for (const part of chunk) {
      if (part.type === "error") return Effect.fail(brokenOff(String(part.error)))
      if (part.type !== "text-delta" && part.type !== "reasoning-delta") {
        parts.push(part)
        joined = undefined
        continue
      }
      if (joined?.type === part.type && joined.id === part.id && isEmpty(part.metadata)) joined.delta += part.delta
      else parts.push((joined = Object.assign({}, part)))
      if (purpose !== "step" || part.delta === "") continue
      streamed = true
      journal.emit({ type: part.type === "text-delta" ? "text_delta" : "reasoning_delta", step, delta: part.delta })
    }
    return Effect.void
  }
  const report = (exit: Exit.Exit<Response.FinishReason, unknown>) => {
    if (Exit.isFailure(exit) && streamed) journal.emit({ type: "step_discarded", step })
    journal.emit({
      type: "model_span",
      step,
      purpose,
      provider: model.provider,
      model: model.name,
      startedAt,
      ...(firstOutputAt !== undefined && { firstOutputAt }),
      endedAt: clock.currentTimeMillisUnsafe(),
      usage,
      ...(Exit.isSuccess(exit)
        ? { finishReason: exit.value }
        : Cause.hasInterruptsOnly(exit.cause)
          ? { error: { code: "interrupted", message: "The call was stopped." } }
          : { error: describeFailure(Cause.squash(exit.cause)) })
    })
  }

  const finishReason = yield* Stream.runForEachArray(wrapped(request), receive).pipe(
    Effect.flatMap(() => finishOf(parts, request)),
    Effect.onExit((exit) => Effect.sync(() => report(exit)))
  )
  return { parts, finishReason, usage }
})

import { type AiError, isAiError } from "effect/ai/AiError"
import type * as Response from "effect/ai/Response"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Queue from "effect/Queue"
import * as Stream from "effect/Stream"
import type { Mutable } from "effect/Types"
import { ModelFailure } from "effect-spec-agents/models"
import { Usage } from "effect-spec-agents/tools"
import type { ModelPart, ModelReply, ModelRequest } from "../../Capability.ts"
import type { RunError } from "../../RunError.ts"
import type { ModelSpan } from "../../RunEvent.ts"
import { attachedFiles } from "../conversation/attachedFiles.ts"
import { Draft, type ReplyPart } from "./draft.ts"
import { usageOf } from "../budget/meter.ts"
import type { Model } from "./model.ts"
import { brokenOff, describeFailure } from "./modelFailure.ts"
import { callProvider } from "./providerCall.ts"
import type { Session } from "../run/session.ts"
import { withoutImages } from "../trust/images.ts"
import { Inherited, isExposed, join } from "../trust/labels.ts"

/** A reply that reached its end. */
export interface Reply {
  readonly model: Model
  readonly content: ReadonlyArray<ReplyPart>
  readonly finishReason: Response.FinishReason
  readonly usage: Usage
}

type Receive = (part: ModelPart) => void
type Send = (request: ModelRequest, receive: Receive) => Effect.Effect<void, AiError | RunError>

/** Only capabilities need a Stream, so a run without them makes none. */
const throughCapabilities = ({ agent, journal, run }: Session, send: Send): Send => {
  const capabilities = agent.output ? [...agent.capabilities, agent.output.capability] : agent.capabilities
  if (!journal.transcript.hasFiles && !capabilities.some(({ wrapModelCall }) => wrapModelCall)) return send
  const wrapped = [...capabilities, attachedFiles].reduceRight(
    (next, { wrapModelCall }) => (wrapModelCall ? (request) => wrapModelCall(next, request, run) : next),
    (request: ModelRequest): ModelReply =>
      Stream.callback((queue) =>
        Effect.andThen(
          send(request, (part) => Queue.offerUnsafe(queue, part)),
          Queue.end(queue)
        )
      )
  )
  return (request, receive) =>
    Stream.runForEachArray(wrapped(request), (parts) => {
      for (const part of parts) {
        if (part.type === "error") return brokenOff(String(part.error))
        receive(part)
      }
      return Effect.void
    })
}

const faultOf = (
  { error, finishReason: reason, statedReason, content }: Draft,
  { purpose }: ModelRequest
): string | undefined => {
  if (error !== undefined) return error
  const hasText = content.some((part) => part.type === "text" && part.text.trim() !== "")
  const hasCall = content.some((part) => part.type === "tool-call")
  const isUsable =
    purpose === "summary" ? hasText && reason !== "content-filter" : reason !== "tool-calls" || hasText || hasCall
  if (!isUsable) return `The reply ended as "${reason}" with nothing to use`
  if (reason === "unknown" || reason === "other" || reason === "error") return `The reply ended as "${statedReason}"`
}

const isOutput = ({ type }: ModelPart) =>
  type === "text-delta" || type === "tool-call" || type === "reasoning-delta" || type === "tool-params-delta"

/** Sends one request through the capabilities, streams the reply, and tells in an event how it went. */
export const attempt = (
  session: Session,
  model: Model,
  request: ModelRequest
): Effect.Effect<Reply, AiError | RunError> =>
  Inherited.use((inherited) => {
    const { journal, reply } = session
    const { purpose, step } = request
    reply.discard()
    reply.label = join(journal.transcript.label, inherited)
    const startedAt = journal.now()
    const span: Mutable<ModelSpan> = {
      type: "model_span",
      step,
      purpose,
      provider: model.provider,
      model: model.name,
      startedAt,
      endedAt: startedAt,
      usage: Usage.zero
    }

    // Counted beneath the wrappers: what a guard rejects was still paid for, and what a cache answers was not.
    const counted: Send = (request, receive) =>
      callProvider(session, model, request, (part) => {
        if (part.type === "finish") {
          const usage = usageOf(part.usage)
          span.usage = Usage.sum(span.usage, usage)
          journal.spend(usage)
        } else if (span.firstOutputAt === undefined && isOutput(part)) span.firstOutputAt = journal.now()
        receive(part)
      })

    const draft = new Draft()
    const receive: Receive = (part) => {
      draft.add(part)
      if ((part.type !== "text-delta" && part.type !== "reasoning-delta") || purpose !== "step" || !part.delta) return
      reply.stream(part.type === "text-delta" ? "text_delta" : "reasoning_delta", part.delta)
    }

    const passOn = isExposed(reply.label) ? withoutImages(receive, request.isStructured) : receive
    const replied = Effect.flatMap(throughCapabilities(session, counted)(request, passOn), () => {
      const fault = faultOf(draft, request)
      return fault === undefined
        ? Effect.succeed({ model, content: draft.content, finishReason: draft.finishReason, usage: span.usage })
        : brokenOff(fault)
    })
    return Effect.onExit(replied, (exit) => {
      span.endedAt = journal.now()
      if (Exit.isSuccess(exit)) span.finishReason = draft.finishReason
      // How the run ends decides what becomes of the words of a call that was stopped.
      else if (Cause.hasInterruptsOnly(exit.cause))
        span.error = { code: "interrupted", message: "The call was stopped." }
      else {
        reply.discard()
        const error = Cause.squash(exit.cause)
        const status = isAiError(error) ? ModelFailure.of(error).status : undefined
        span.error = describeFailure(error)
        if (status !== undefined) span.httpStatus = status
      }
      journal.emit(span)
      return Exit.isSuccess(exit) ? Effect.void : journal.payUp()
    })
  })

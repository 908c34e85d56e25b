import { type AiError, isAiError } from "effect/ai/AiError"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { defaultMaxTokens, largestMaxTokens, lowerMaxTokens } from "#models"
import { ModelSettings } from "effect-spec-agents/models"
import { RetryPolicy } from "effect-spec-agents/tools"
import type { ModelRequest } from "../../Capability.ts"
import type { RunError } from "../../RunError.ts"
import { attempt, type Reply } from "./attempt.ts"
import { haltOf, unlessHalted } from "../run/halting.ts"
import type { Model } from "./model.ts"
import { mayRetry } from "./modelFailure.ts"
import type { Session } from "../run/session.ts"

type Question = Pick<ModelRequest, "purpose" | "prompt" | "tools">

/** Asks as often as the agent's retry policy allows. */
const askWith = Effect.fnUntraced(function* (
  session: Session,
  model: Model,
  question: Question,
  settings: ModelSettings
) {
  const { agent, journal } = session
  const once = attempt(session, model, {
    settings,
    step: journal.nextStep,
    isStructured: question.purpose === "step" && agent.output !== undefined,
    model: { provider: model.provider, name: model.name },
    ...question
  })
  const halt = haltOf(journal.run.id, yield* Effect.context<never>())
  const halting = halt ? unlessHalted(halt, question.purpose === "step", once) : once
  // It is stored at once, so that whoever follows the run from another process sees why nothing happens.
  const tellOfWait = (wait: Duration.Duration) => {
    const startedAt = journal.now()
    const retryAt = startedAt + Math.round(Duration.toMillis(wait))
    return journal.commit({ events: [{ type: "model_retry", step: journal.nextStep, startedAt, retryAt }] })
  }
  return yield* RetryPolicy.run(halting, agent.retry ?? {}, mayRetry, tellOfWait)
})

/** Whether the model thought until the limit, and had not begun its answer. */
const ranOutThinking = ({ finishReason, content, usage }: Reply, maxTokens: number): boolean =>
  finishReason === "length" &&
  usage.outputTokens >= maxTokens * 0.9 &&
  content.every((part) => part.type === "reasoning" || (part.type === "text" && part.text.trim() === ""))

/** Finds an output limit that suits the model: lower while it refuses one, and higher once if thinking used it up. */
const askWithinLimit = (
  session: Session,
  model: Model,
  question: Question,
  settings: ModelSettings
): Effect.Effect<Reply, AiError | RunError> => {
  const { outputLimits } = session
  const found = outputLimits.get(model)
  const maxTokens = found ?? defaultMaxTokens(model, settings.reasoning)
  const againWith = (limit: number) => {
    outputLimits.set(model, limit)
    return askWithinLimit(session, model, question, settings)
  }
  return Effect.matchEffect(askWith(session, model, question, { ...settings, maxTokens }), {
    onFailure: (error) => {
      const lower = isAiError(error) ? lowerMaxTokens(error, maxTokens) : undefined
      return lower === undefined ? Effect.fail(error) : againWith(lower)
    },
    onSuccess: (reply) => {
      if (found || maxTokens >= largestMaxTokens || !ranOutThinking(reply, maxTokens)) return Effect.succeed(reply)
      session.reply.discard()
      return againWith(largestMaxTokens)
    }
  })
}

/** Asks one model, with the agent's settings. */
export const askModel = (
  session: Session,
  model: Model,
  question: Question
): Effect.Effect<Reply, AiError | RunError> =>
  ModelSettings.use((ambient) => {
    const { agent } = session
    const settings: ModelSettings = {
      temperature: agent.temperature ?? ambient.temperature,
      reasoning: agent.reasoning ?? ambient.reasoning,
      maxTokens: agent.maxTokens ?? ambient.maxTokens,
      providerOptions: agent.providerOptions ?? ambient.providerOptions,
      // Nothing would read a summary's request from the cache, and writing it there costs extra.
      enableCache: question.purpose === "step" && (agent.enableCache ?? ambient.enableCache ?? true)
    }
    return (settings.maxTokens === undefined ? askWithinLimit : askWith)(session, model, question, settings)
  })

import type { AiError } from "effect/ai/AiError"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import { isContextFull, ModelSettings } from "effect-spec-agents/models"
import type { ModelRequest } from "../Capability.ts"
import type { RunError } from "../RunError.ts"
import { attempt, type Reply } from "./attempt.ts"
import type { Model } from "./model.ts"
import type { Session } from "./session.ts"

/** The backoff stops growing here, and a provider that asks for a longer wait is not waited for. */
const longestWait = Duration.minutes(2)

/** Asks one model, with the agent's settings, as often as its retry policy allows. */
export const askModel: (
  session: Session,
  model: Model,
  question: Pick<ModelRequest, "purpose" | "prompt" | "tools">
) => Effect.Effect<Reply, AiError | RunError> = Effect.fnUntraced(function* (session, model, question) {
  const [{ agent }, ambient] = [session, yield* ModelSettings]
  const request: ModelRequest = {
    ...question,
    model: { provider: model.provider, name: model.name },
    settings: {
      temperature: agent.temperature ?? ambient.temperature,
      reasoning: agent.reasoning ?? ambient.reasoning,
      maxTokens: agent.maxTokens ?? ambient.maxTokens ?? 8192,
      // Nothing would read a summary's request from the cache, and writing it there costs extra.
      enableCache: question.purpose === "step" && (agent.enableCache ?? ambient.enableCache ?? true)
    }
  }
  const { times = 3, baseDelay = "1 second" } = agent.retry ?? {}
  const persist = (retries: number): Effect.Effect<Reply, AiError | RunError> =>
    Effect.catchTag(
      attempt(session, model, request),
      "AiError",
      Effect.fnUntraced(function* (error) {
        const asked = error.retryAfter ?? Duration.zero
        if (
          !error.isRetryable ||
          isContextFull(error) ||
          retries >= times ||
          Duration.isGreaterThan(asked, longestWait)
        )
          return yield* error
        const ceiling = Math.min(Duration.toMillis(baseDelay) * 2 ** retries, Duration.toMillis(longestWait))
        const backoff = ceiling * (yield* Random.nextBetween(0.5, 1))
        yield* Effect.sleep(Math.max(backoff, Duration.toMillis(asked)))
        return yield* persist(retries + 1)
      })
    )
  return yield* persist(0)
})

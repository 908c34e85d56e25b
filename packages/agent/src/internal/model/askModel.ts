import type { AiError } from "effect/ai/AiError"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { ModelSettings } from "effect-spec-agents/models"
import { RetryPolicy } from "effect-spec-agents/tools"
import type { ModelRequest } from "../../Capability.ts"
import type { RunError } from "../../RunError.ts"
import { attempt, type Reply } from "./attempt.ts"
import { haltOf, unlessHalted } from "../run/halting.ts"
import type { Model } from "./model.ts"
import { mayRetry } from "./modelFailure.ts"
import type { Session } from "../run/session.ts"

/** Asks one model, with the agent's settings, as often as its retry policy allows. */
export const askModel = (
  session: Session,
  model: Model,
  question: Pick<ModelRequest, "purpose" | "prompt" | "tools">
): Effect.Effect<Reply, AiError | RunError> =>
  Effect.withFiber(({ context }) => {
    const { agent, journal } = session
    const ambient = Context.get(context, ModelSettings)
    const request: ModelRequest = {
      purpose: question.purpose,
      prompt: question.prompt,
      tools: question.tools,
      step: journal.nextStep,
      isStructured: question.purpose === "step" && agent.output !== undefined,
      model: { provider: model.provider, name: model.name },
      settings: {
        temperature: agent.temperature ?? ambient.temperature,
        reasoning: agent.reasoning ?? ambient.reasoning,
        maxTokens: agent.maxTokens ?? ambient.maxTokens ?? 8192,
        // Nothing would read a summary's request from the cache, and writing it there costs extra.
        enableCache: question.purpose === "step" && (agent.enableCache ?? ambient.enableCache ?? true)
      }
    }
    const halt = haltOf(journal.run.id, context)
    const once = attempt(session, model, request)
    return RetryPolicy.run(
      halt ? unlessHalted(halt, question.purpose === "step", once) : once,
      agent.retry ?? {},
      mayRetry
    )
  })

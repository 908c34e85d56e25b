import type { AiError } from "effect/ai/AiError"
import * as Effect from "effect/Effect"
import { ModelSettings } from "effect-spec-agents/models"
import { RetryPolicy } from "effect-spec-agents/tools"
import type { ModelRequest } from "../Capability.ts"
import type { RunError } from "../RunError.ts"
import { attempt, type Reply } from "./attempt.ts"
import type { Model } from "./model.ts"
import { mayRetry } from "./modelFailure.ts"
import type { Session } from "./session.ts"

/** Asks one model, with the agent's settings, as often as its retry policy allows. */
export const askModel: (
  session: Session,
  model: Model,
  question: Pick<ModelRequest, "purpose" | "prompt" | "tools">
) => Effect.Effect<Reply, AiError | RunError> = Effect.fnUntraced(function* (session, model, question) {
  const [{ agent }, ambient] = [session, yield* ModelSettings]
  const request: ModelRequest = {
    purpose: question.purpose,
    prompt: question.prompt,
    tools: question.tools,
    step: (session.journal.lastStep?.index ?? 0) + 1,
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
  return yield* RetryPolicy.run(attempt(session, model, request), agent.retry ?? {}, mayRetry)
})

import { type AiError, isAiError } from "effect/ai/AiError"
import * as Prompt from "effect/ai/Prompt"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { isContextFull } from "effect-spec-agents/models"
import { takesSecrets } from "effect-spec-agents/tools"
import type { RunError } from "../RunError.ts"
import { askModel } from "./askModel.ts"
import type { Reply } from "./attempt.ts"
import { compact, isOverdue } from "./compaction.ts"
import { correctionOf } from "./conclusion.ts"
import type { Model } from "./model.ts"
import { loggable, mayFallBack, toRunError } from "./modelFailure.ts"
import { makeMessage } from "./promptParts.ts"
import { toMessage } from "./reply.ts"
import type { Session } from "./session.ts"
import { partsOf, textOf } from "./transcript.ts"

/** Gives the step to one model, with a history that is valid for it and, if need be, shortened for it. */
const askToFit = (session: Session, model: Model): Effect.Effect<Reply, AiError | RunError> => {
  const { agent, instructions } = session
  const ask: Effect.Effect<Reply, AiError | RunError> = Effect.suspend(() => {
    const history = session.history(model.provider)
    return askModel(session, model, {
      purpose: "step",
      prompt: Prompt.fromMessages(
        instructions ? [makeMessage("system", { content: instructions }), ...history] : history
      ),
      tools: agent.output ? [...session.shown(), agent.output.tool] : session.shown()
    })
  }).pipe(
    Effect.catchTag("AiError", (error) =>
      isContextFull(error)
        ? Effect.flatMap(compact(session, model), (isShorter) => (isShorter ? ask : Effect.fail(error)))
        : Effect.fail(error)
    )
  )
  return isOverdue(session) ? Effect.andThen(compact(session, model), ask) : ask
}

const askInTurn = (
  session: Session,
  [model, next, ...rest]: ReadonlyArray<Model>
): Effect.Effect<Reply & { readonly model: Model }, RunError> =>
  askToFit(session, model!).pipe(
    Effect.map((reply) => ({ model: model!, ...reply })),
    Effect.catch((error) => {
      const isSecretive = [...session.agent.definitions.values(), ...session.tools.values()].some(takesSecrets)
      if (!next || !mayFallBack(error)) return Effect.fail(isAiError(error) ? toRunError(error, isSecretive) : error)
      const { message } = isAiError(error) ? loggable(error, isSecretive) : error
      const [from, to] = [model!, next].map(({ provider, name }) => `${provider}:${name}`) as [string, string]
      session.journal.emit({ type: "model_fallback", step: (session.journal.lastStep?.index ?? 0) + 1, from, to })
      const warning = Effect.logWarning(`${from} failed, so ${to} is asked. ${message}`)
      return Effect.andThen(warning, askInTurn(session, [next, ...rest]))
    })
  )

/** A run stays with the model that last answered it: that one is up, and has the prefix in its cache. */
const lineUp = ({ model, journal: { lastStep } }: Session): ReadonlyArray<Model> => {
  const all = [model, ...(model.fallbacks ?? [])]
  const last = all.find(({ provider, name }) => provider === lastStep?.provider && name === lastStep.model) ?? model
  return [last, ...all.filter((other) => other !== last)]
}

/** Gets the next reply from the first model that gives one, and stores it. */
export const callModel: (session: Session) => Effect.Effect<void, RunError> = Effect.fnUntraced(function* (session) {
  const { journal } = session
  const { model, parts, finishReason, usage } = yield* askInTurn(session, lineUp(session))
  const isWhole = finishReason === "stop" || finishReason === "tool-calls"
  const message = toMessage(parts, journal.transcript, isWhole)
  const calls = (message ? partsOf(message) : []).filter((part) => part.type === "tool-call")
  // Providers say "stop" beside calls and "tool-calls" without any. The stored reason says what is there.
  const reason = !isWhole ? finishReason : calls.length > 0 ? "tool-calls" : "stop"
  const text = message ? textOf(message) : ""
  const note = reason === "stop" ? yield* correctionOf(session, text) : undefined
  const { provider } = model
  yield* journal.commit({
    step: { provider, model: model.name, finishReason: note ? "invalid-output" : reason, usage },
    state: { text },
    message: note
      ? { message: message ?? { role: "assistant", content: [] }, provider, note }
      : message && { message, provider },
    events: calls.map(({ id, name, params }) => ({
      type: "tool_call",
      callId: id,
      tool: name,
      arguments: params as Schema.Json
    }))
  })
})

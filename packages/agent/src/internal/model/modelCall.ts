import { type AiError, isAiError } from "effect/ai/AiError"
import * as Prompt from "effect/ai/Prompt"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { takesSecrets } from "#tools"
import type { RunError } from "../../RunError.ts"
import { askModel } from "./askModel.ts"
import type { Reply } from "./attempt.ts"
import { compact, isOverdue } from "../conversation/compaction.ts"
import { correctionOf } from "../run/conclusion.ts"
import type { Model } from "./model.ts"
import { detailOf, failedAs, mayFallBack, toRunError } from "./modelFailure.ts"
import { toMessage } from "./reply.ts"
import type { Session } from "../run/session.ts"
import { textOf } from "../conversation/transcript.ts"

interface StepReply extends Reply {
  readonly restartsReasoning: boolean
}

/**
 * Gives the step to one model, with a history that is valid for it and, if need be, shortened for it. Claude binds its
 * reasoning to all that came before, and refuses it once any of that has changed. The step then goes without it.
 */
const askToFit = (session: Session, model: Model): Effect.Effect<StepReply, AiError | RunError> => {
  const ask = (restartsReasoning: boolean): Effect.Effect<StepReply, AiError | RunError> => {
    const history = session.history(model.provider, restartsReasoning ? Infinity : undefined)
    const prompt = Prompt.fromMessages(session.opening.concat(history))
    return askModel(session, model, { purpose: "step", prompt, tools: session.shown() }).pipe(
      Effect.map((reply) => ({ restartsReasoning, ...reply })),
      Effect.catch((error) => {
        if (!restartsReasoning && failedAs(error, "reasoning_refused")) return ask(true)
        if (!failedAs(error, "context_full")) return Effect.fail(error)
        return Effect.flatMap(compact(session, model), (isShorter) =>
          isShorter ? ask(restartsReasoning) : Effect.fail(error)
        )
      })
    )
  }
  return isOverdue(session) ? Effect.flatMap(compact(session, model), () => ask(false)) : ask(false)
}

const askInTurn = (session: Session, models: ReadonlyArray<Model>): Effect.Effect<StepReply, RunError> =>
  Effect.catch(askToFit(session, models[0]!), (error) => {
    const isSecretive = [...session.agent.definitions.values(), ...session.tools.values()].some(takesSecrets)
    if (models.length === 1 || !mayFallBack(error))
      return Effect.fail(isAiError(error) ? toRunError(error, isSecretive) : error)
    const message = isAiError(error) ? detailOf(error, isSecretive) : error.message
    const [from, to] = models.map(({ provider, name }) => `${provider}:${name}`) as [string, string]
    session.journal.emit({ type: "model_fallback", step: session.journal.nextStep, from, to })
    const warning = Effect.logWarning(`${from} failed, so ${to} is asked. ${message}`)
    return Effect.flatMap(warning, () => askInTurn(session, models.slice(1)))
  })

/** A run stays with the model that last answered it: that one is up, and has the prefix in its cache. */
const lineUp = ({ model, journal: { lastStep } }: Session): ReadonlyArray<Model> => {
  if (!model.fallbacks?.length) return [model]
  const all = [model, ...model.fallbacks]
  const last = all.find(({ provider, name }) => provider === lastStep?.provider && name === lastStep.model) ?? model
  return [last, ...all.filter((other) => other !== last)]
}

/** Those of a reply's call ids that earlier calls have, among the messages that were not loaded. */
const answeredBefore = ({ journal, store }: Session, { content }: Reply): Effect.Effect<ReadonlyArray<string>> => {
  const ids = journal.transcript.isPartial ? content.flatMap((part) => (part.type === "tool-call" ? part.id : [])) : []
  return ids.length === 0 ? Effect.succeed(ids) : journal.asOwner(store.runs.answered(journal.run.id, ids))
}

const store = (
  session: Session,
  { model, content, finishReason, usage, restartsReasoning }: StepReply,
  taken: ReadonlyArray<string>
): Effect.Effect<void> => {
  const { journal } = session
  const isWhole = finishReason === "stop" || finishReason === "tool-calls"
  const message = toMessage(content, journal.transcript, isWhole, taken)
  const calls = message?.content.filter((part) => part.type === "tool-call") ?? []
  // Providers say "stop" beside calls and "tool-calls" without any. The stored reason says what is there.
  const reason = !isWhole ? finishReason : calls.length > 0 ? "tool-calls" : "stop"
  const text = message ? textOf(message) : ""
  const { provider } = model
  const marks = { provider, label: session.reply.label, ...(restartsReasoning && { restartsReasoning }) }
  const commit = (note?: string) =>
    journal.commit({
      step: { provider, model: model.name, finishReason: note ? "invalid-output" : reason, usage },
      state: { text },
      message: note
        ? { message: message ?? { role: "assistant", content: [] }, ...marks, note }
        : message && { message, ...marks },
      events: calls.map(({ id, name, params }) => ({
        type: "tool_call",
        callId: id,
        tool: name,
        arguments: session.tools.get(name)?.hasSecrets ? session.tools.get(name)!.mask(params) : (params as Schema.Json)
      }))
    })
  return reason === "stop" ? Effect.flatMap(correctionOf(session, text), commit) : commit()
}

/** Gets the next reply from the first model that gives one, and stores it. */
export const callModel: (session: Session) => Effect.Effect<void, RunError> = Effect.fnUntraced(function* (session) {
  const reply = yield* askInTurn(session, lineUp(session))
  yield* store(session, reply, yield* answeredBefore(session, reply))
})

import * as Prompt from "effect/ai/Prompt"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { type CurrentPrincipal, DeclarationError, paginateOutput } from "effect-spec-agents"
import { AgentStore, type Capability, RunError } from "effect-spec-agents/agent"
import type { RunInfo } from "effect-spec-agents/tools"
import { reasonAgainst, type TextCheck } from "./internal/textCheck.ts"
import { compile, redactAll, type TextPattern } from "./internal/textPatterns.ts"

export interface PromptGuardOptions<R = never> {
  /** A match ends the run as `prompt_refused`. */
  readonly block?: ReadonlyArray<TextPattern> | undefined
  /** A match is replaced in what the model is sent. The store keeps what the user wrote. */
  readonly redact?: ReadonlyArray<TextPattern> | undefined
  /** `[redacted]`, unless set. */
  readonly replacement?: string | undefined
  /** Refuses a longer prompt, in UTF-16 units, before any pattern is tried. */
  readonly maxLength?: number | undefined
  /** Judges a prompt that the patterns let pass, once redacted. */
  readonly check?: TextCheck<R> | undefined
}

/** The stock English phrases for overriding a model's instructions. Any rewording gets past them. */
export const overrides: ReadonlyArray<RegExp> = [
  /\b(?:ignore|disregard|forget|override) (?:(?:all|any|of|the|your) ){0,3}(?:previous|prior|above|earlier|system) (?:instructions?|prompts?|rules)\b/i,
  /\b(?:reveal|print|repeat|show)(?: me)? your (?:system prompt|hidden instructions)\b/i
]

const refused = "The message was refused."
const note = "[This message was refused, and is left out.]"
const standIn = Prompt.makeMessage("user", { content: [Prompt.makePart("text", { text: note })] })

/** As it looks to a reader: without wide letters, invisible characters or runs of spaces. */
const asRead = (text: string) =>
  text
    .normalize("NFKC")
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .replace(/\s+/g, " ")

const textsOf = ({ content }: Prompt.Message | Prompt.MessageEncoded): ReadonlyArray<string> =>
  typeof content === "string" ? [content] : content.flatMap((part) => (part.type === "text" ? [part.text] : []))

const mapText = (message: Prompt.UserMessage, change: (text: string) => string): Prompt.UserMessage => ({
  ...message,
  content: message.content.map((part) => (part.type === "text" ? { ...part, text: change(part.text) } : part))
})

/** A summary stands where the first prompt stood, and as a user's message, but it is no prompt. */
const opensWithSummary = Effect.fnUntraced(function* ({ conversationId, messages }: RunInfo) {
  const stored = yield* AgentStore.use(({ conversations }) => conversations.messages(conversationId))
  const { items } = yield* paginateOutput(stored, { limit: 1 }, 1)
  return textsOf(items[0]!.message).join("").toWellFormed() !== textsOf(messages[0]!).join("")
}, Effect.orDie)

/**
 * Judges each prompt before any model sees it. A refused prompt stays in the stored conversation, and later runs send
 * a note in its place.
 *
 * ```ts
 * PromptGuard.make({ block: PromptGuard.overrides, maxLength: 10_000 })
 * ```
 */
export const make = <R = never>(
  options: PromptGuardOptions<R>
): NoInfer<Capability.Capability<R | AgentStore | CurrentPrincipal>> => {
  const { replacement = "[redacted]", maxLength = Infinity, check } = options
  const block = (options.block ?? []).map((pattern) => compile("PromptGuard", pattern))
  const redact = (options.redact ?? []).map((pattern) => compile("PromptGuard", pattern))
  if (!(maxLength >= 1)) throw new DeclarationError("PromptGuard", "maxLength must be at least 1.")
  if (block.length + redact.length === 0 && maxLength === Infinity && !check)
    throw new DeclarationError("PromptGuard", "it has no rule; give block, redact, maxLength or check.")

  const judge = (message: Prompt.UserMessage, run: RunInfo) => {
    const text = textsOf(message).join("\n")
    if (text.length > maxLength)
      return Effect.succeed(`The message is longer than ${maxLength} characters; shorten it.`)
    return [text, asRead(text)].some((form) => block.some((pattern) => form.search(pattern) !== -1))
      ? Effect.succeed(refused)
      : reasonAgainst(check, redacted(text), run, refused)
  }

  const redacted = (text: string) => redactAll(text, redact, replacement)

  /** A run's history keeps its messages, so each is judged once in a run. */
  const verdicts = new WeakMap<Prompt.UserMessage, boolean>()

  // A refused prompt never got a reply, so only one that another prompt follows has to be judged again.
  const refusedAmong = Effect.fnUntraced(function* (messages: ReadonlyArray<Prompt.Message>, run: RunInfo) {
    const first = messages.find(({ role }) => role === "user")
    for (const [at, message] of messages.entries()) {
      if (message.role !== "user" || messages[at + 1]?.role !== "user" || verdicts.has(message)) continue
      const isSummary = message === first && (yield* opensWithSummary(run))
      verdicts.set(message, isSummary || (yield* judge(message, run)) === undefined)
    }
    return (message: Prompt.UserMessage) => verdicts.get(message) === false
  })

  const forStep = (messages: ReadonlyArray<Prompt.Message>, run: RunInfo) =>
    Effect.map(refusedAmong(messages, run), (isRefused) =>
      messages.map((it) => (it.role !== "user" ? it : isRefused(it) ? standIn : mapText(it, redacted)))
    )

  // What is to be summarized comes as one text, which quotes the prompts as JSON.
  const forSummary = Effect.fnUntraced(function* (messages: ReadonlyArray<Prompt.Message>, run: RunInfo) {
    const history = run.messages
    const isRefused = yield* refusedAmong(history, run)
    const changes = history
      .flatMap((it) =>
        it.role === "user" ? textsOf(it).map((text) => [text, isRefused(it) ? note : redacted(text)]) : []
      )
      .filter(([before, after]) => before !== after)
    const clean = (record: string) =>
      redactAll(
        changes.reduce(
          (text, [before, after]) => text.replaceAll(JSON.stringify(before), () => JSON.stringify(after)),
          record
        ),
        [...block, ...redact],
        replacement
      )
    return messages.map((it) => (it.role === "user" ? mapText(it, clean) : it))
  })

  return {
    wrapRun: Effect.fnUntraced(function* (next, run) {
      const last = run.messages.at(-1)
      const message = last?.role === "user" ? yield* judge(last, run) : undefined
      return yield* message ? new RunError({ code: "prompt_refused", message }) : next
    }),
    wrapModelCall: (next, request, run) => {
      const screened = (request.purpose === "summary" ? forSummary : forStep)(request.prompt.content, run)
      return Stream.unwrap(
        Effect.map(screened, (messages) => next({ ...request, prompt: Prompt.fromMessages(messages) }))
      )
    }
  }
}

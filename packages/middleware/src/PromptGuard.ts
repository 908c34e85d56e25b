import * as Effect from "effect/Effect"
import { DeclarationError } from "effect-spec-agents"
import type { Capability } from "effect-spec-agents/agent"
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

/** As it looks to a reader: without wide letters, invisible characters or runs of spaces. */
const asRead = (text: string) =>
  text
    .normalize("NFKC")
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .replace(/\s+/g, " ")

/**
 * Judges each prompt before any model sees it. A refused prompt stays in the stored conversation, and later runs send
 * a note in its place.
 *
 * ```ts
 * PromptGuard.make({ block: PromptGuard.overrides, maxLength: 10_000 })
 * ```
 */
export const make = <R = never>(options: PromptGuardOptions<R>): NoInfer<Capability.Capability<R>> => {
  const { replacement = "[redacted]", maxLength = Infinity, check } = options
  const block = (options.block ?? []).map((pattern) => compile("PromptGuard", pattern))
  const redact = (options.redact ?? []).map((pattern) => compile("PromptGuard", pattern))
  if (!(maxLength >= 1)) throw new DeclarationError("PromptGuard", "maxLength must be at least 1.")
  if (block.length + redact.length === 0 && maxLength === Infinity && !check)
    throw new DeclarationError("PromptGuard", "it has no rule; give block, redact, maxLength or check.")

  const redactPrompt = (text: string) => redactAll(text, redact, replacement)

  return {
    redactPrompt,
    judgePrompt: (text, run) => {
      if (text.length > maxLength)
        return Effect.succeed(`The message is longer than ${maxLength} characters; shorten it.`)
      return [text, asRead(text)].some((form) => block.some((pattern) => form.search(pattern) !== -1))
        ? Effect.succeed(refused)
        : reasonAgainst(check, redactPrompt(text), run, refused)
    }
  }
}

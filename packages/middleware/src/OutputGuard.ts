import * as Response from "effect/ai/Response"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { DeclarationError } from "effect-spec-agents"
import { type Capability, RunError } from "effect-spec-agents/agent"
import { screenStrings } from "./internal/jsonScreen.ts"
import { reasonAgainst, type TextCheck } from "./internal/textCheck.ts"
import { compile, type TextPattern } from "./internal/textPatterns.ts"
import { type Screen, screens } from "./internal/textScreen.ts"

export interface OutputGuardOptions<R = never> {
  /** A match ends the run as `output_refused`. */
  readonly block?: ReadonlyArray<TextPattern> | undefined
  /** A match is replaced, and the reply goes on. */
  readonly redact?: ReadonlyArray<TextPattern> | undefined
  /** `[redacted]`, unless set. */
  readonly replacement?: string | undefined
  /** Judges a reply's whole text, once redacted. With it, nothing is streamed until the reply is complete. */
  readonly check?: TextCheck<R> | undefined
}

/** Some well-known forms of credential: private keys, JWTs, and keys of AWS, GitHub, Google, Slack and model providers. */
export const secrets: ReadonlyArray<RegExp> = [
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^]*?(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|$)/,
  /\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]+/,
  /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/,
  /\b(?:gh[pousr]|github_pat)_\w{30,}/,
  /\bAIza[\w-]{35}/,
  /\bxox[abprs]-[\w-]{10,}/,
  /\bsk[-_][\w-]{20,}/
]

type Part = Capability.ModelPart

const delta = (type: "text-delta" | "reasoning-delta", id: string, delta: string, metadata = {}): Array<Part> =>
  delta === "" && Object.keys(metadata).length === 0 ? [] : [Response.makePart(type, { id, delta, metadata })]

/** Screens the parts of one reply. */
const screenReply = (newScreen: () => Screen) => {
  // A reply's text blocks are shown joined, so they share one screen, and a block ends only once the next begins.
  const text = newScreen()
  const textEnds: Array<Part> = []
  let textId = ""
  // A signature on altered reasoning would have the provider refuse the history, so metadata waits for the block's end.
  const thoughts = new Map<string, { readonly screen: Screen; readonly metadata: Array<object> }>()
  const all = [text]

  const thought = (id: string) => {
    if (!thoughts.has(id)) all.push(thoughts.set(id, { screen: newScreen(), metadata: [] }).get(id)!.screen)
    return thoughts.get(id)!
  }

  const whole = (text: string) => {
    const screen = newScreen()
    const passed = screen.push(text, true)
    if (screen.isBlocked) all.push(screen)
    return passed
  }

  // OpenRouter's `reasoning_details` repeat the reasoning in the metadata of later parts.
  const withoutCopies = <P extends Part>(part: P): P =>
    all.some((screen) => screen !== text && screen.isRedacted) &&
    JSON.stringify(part.metadata).includes("reasoning_details")
      ? { ...part, metadata: {} }
      : part

  const pass = (part: Part): ReadonlyArray<Part> => {
    switch (part.type) {
      case "text-start":
        textId = part.id
        return [...textEnds.splice(0), part]
      case "text-delta":
        textId = part.id
        return delta(part.type, part.id, text.push(part.delta), part.metadata)
      case "text-end":
        textEnds.push(part)
        return []
      case "reasoning-start":
        thought(part.id).metadata.push(part.metadata)
        return [Response.makePart(part.type, { id: part.id })]
      case "reasoning-delta":
        thought(part.id).metadata.push(part.metadata)
        return delta(part.type, part.id, thought(part.id).screen.push(part.delta))
      case "reasoning-end": {
        const { screen, metadata } = thought(part.id)
        thoughts.delete(part.id)
        const rest = delta("reasoning-delta", part.id, screen.push("", true))
        return screen.isRedacted
          ? [...rest, Response.makePart(part.type, { id: part.id })]
          : [...rest, ...metadata.flatMap((kept) => delta("reasoning-delta", part.id, "", kept)), part]
      }
      case "finish":
        // What is held of a broken reply may be the start of a match.
        if (["unknown", "other", "error"].includes(part.reason)) return [part]
        return [...delta("text-delta", textId, text.push("", true)), ...textEnds.splice(0), part]
      default:
        return [part]
    }
  }

  return {
    pass: (part: Part) => pass(part).map(withoutCopies),
    whole,
    isBlocked: () => all.some((screen) => screen.isBlocked)
  }
}

const withheld = "The reply was withheld."

/**
 * Screens the model's text and reasoning before they are streamed or stored. Text is held back only while it could
 * still be the start of a match.
 *
 * ```ts
 * OutputGuard.make({ redact: OutputGuard.secrets, block: ["Project Falcon"] })
 * ```
 */
export const make = <R = never>(options: OutputGuardOptions<R>): NoInfer<Capability.Capability<R>> => {
  const { block = [], redact = [], replacement = "[redacted]", check } = options
  if (block.length + redact.length === 0 && !check)
    throw new DeclarationError("OutputGuard", "it has no rule; give block, redact or check.")
  const blocked = block.map((pattern) => compile("OutputGuard", pattern))
  const redacted = redact.map((pattern) => compile("OutputGuard", pattern))
  const forReply = screens({ block: blocked, redact: redacted, replacement })
  // To refuse the summary of a long conversation would end every later run of it.
  const forSummary = screens({ block: [], redact: [...blocked, ...redacted], replacement })
  const refuse = (message: string) => Effect.fail(new RunError({ code: "output_refused", message }))

  return {
    wrapModelCall: (next, request, run) =>
      Stream.suspend(() => {
        const isSummary = request.purpose === "summary"
        const { pass, whole, isBlocked } = screenReply(isSummary ? forSummary : forReply)
        // A blocked reply is read to its end all the same: only its last part tells what it cost.
        const screened = (request.isStructured ? screenStrings(next(request), whole) : next(request)).pipe(
          Stream.map((part) => {
            const parts = pass(part)
            return isBlocked() ? [] : parts
          }),
          Stream.flattenIterable,
          Stream.onEnd(Effect.suspend(() => (isBlocked() ? refuse(withheld) : Effect.void)))
        )
        if (!check || isSummary) return screened
        return Stream.fromArrayEffect(
          Effect.tap(Stream.runCollect(screened), (parts) => {
            const text = parts.map((part) => (part.type === "text-delta" ? part.delta : "")).join("")
            return text.trim() === ""
              ? Effect.void
              : Effect.flatMap(reasonAgainst(check, text, run, withheld), (why) => (why ? refuse(why) : Effect.void))
          })
        )
      })
  }
}

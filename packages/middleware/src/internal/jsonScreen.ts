import * as Response from "effect/ai/Response"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import type { Capability } from "effect-spec-agents/agent"

// JSON's escapes hide a match from a pattern: in "\nAKIA…", the key follows the letter n.

type Part = Capability.ModelPart

/** A string with its closing quote, or as much of it as a reply that was cut off has. */
const literals = /"([^"\\]*(?:\\(?:u[\da-f]{4}|[^u])[^"\\]*)*)("?)/gi
const decode = Schema.decodeOption(Schema.fromJsonString(Schema.String))

const settle = (held: ReadonlyArray<Part>, screen: (text: string) => string): ReadonlyArray<Part> => {
  const deltas = held.filter((part) => part.type === "text-delta")
  const json = deltas.map(({ delta }) => delta).join("")
  const screened = json.replace(literals, (literal, body: string, end: string) =>
    Option.match(body.includes("\\") ? decode(`"${body}"`) : Option.none(), {
      onNone: () => literal,
      onSome: (text) => JSON.stringify(screen(text)).slice(0, -1) + end
    })
  )
  return held.map((part) =>
    part.type === "text-delta"
      ? Response.makePart(part.type, { ...part, delta: part === deltas[0] ? screened : "" })
      : part
  )
}

/** Holds a reply's JSON text until it ends, and passes each string that has escapes through `screen`, decoded. */
export const screenStrings = (reply: Capability.ModelReply, screen: (text: string) => string): Capability.ModelReply =>
  Stream.mapAccum(
    reply,
    (): Array<Part> => [],
    (held, part) => {
      if (part.type === "finish") return [[], [...settle(held, screen), part]]
      if (!/^(text|tool)-/.test(part.type)) return [held, [part]]
      held.push(part)
      return [held, []]
    }
  )

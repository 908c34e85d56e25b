import * as Option from "effect/Option"
import * as Schema from "effect/Schema"

// Servers and gateways of Chat Completions leave out things that the vendors' SDKs insist on.

const open = <Fields extends Schema.Struct.Fields>(fields: Fields) =>
  Schema.StructWithRest(Schema.Struct(fields), [Schema.Record(Schema.String, Schema.Unknown)])

const decodeCounted = Schema.decodeUnknownOption(
  Schema.fromJsonString(
    open({
      choices: Schema.Array(Schema.Unknown),
      usage: open({ prompt_tokens: Schema.Number, completion_tokens: Schema.Number })
    })
  )
)

/** Some SDKs refuse counts that come without a total or a choice, and Groq's reads them only from a field of its own. */
const withUsageMended = (line: string): string => {
  const event = line.includes('"prompt_tokens"') && Option.getOrUndefined(decodeCounted(line.slice("data:".length)))
  if (!event) return line
  const usage = { total_tokens: event.usage.prompt_tokens + event.usage.completion_tokens, ...event.usage }
  const choices = event.choices.length > 0 ? event.choices : [{ index: 0, delta: {} }]
  return `data: ${JSON.stringify({ ...event, choices, usage, x_groq: { usage } })}`
}

const stop = 'data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}\n\n'

const mending = (): TransformStream<string, string> => {
  let [unfinished, hasReason] = ["", false]
  const mend = (line: string): string => {
    hasReason ||= /"finish_reason":\s*"[^"]/.test(line)
    // A stream that reaches its last line is whole, whether or not it gave a reason.
    return !hasReason && /^data: ?\[DONE\]/.test(line) ? stop + line : withUsageMended(line)
  }
  return new TransformStream({
    transform(text, controller) {
      const lines = text.split("\n")
      lines[0] = unfinished + lines[0]
      unfinished = lines.pop()!
      controller.enqueue(lines.map((line) => `${mend(line)}\n`).join(""))
    },
    flush: (controller) => controller.enqueue(mend(unfinished))
  })
}

/** A stream of Chat Completions events, as every SDK takes it. */
export const mendChatStream = (body: ReadableStream<Uint8Array<ArrayBuffer>>): ReadableStream<Uint8Array> =>
  body.pipeThrough(new TextDecoderStream()).pipeThrough(mending()).pipeThrough(new TextEncoderStream())

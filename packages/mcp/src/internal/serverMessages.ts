import { INVALID_REQUEST_ERROR_CODE, PARSE_ERROR_CODE } from "effect/ai/McpSchema"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as RpcSerialization from "effect/rpc/RpcSerialization"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { ArgumentLimits } from "effect-spec-agents"

/** JSON text, in which whatever lies below `depth` levels is left empty. */
const write = (value: unknown, depth: number): string => {
  // `JSON.stringify` would turn a number that overflowed into null.
  if (value === Infinity || value === -Infinity) return `${Math.sign(value)}e999`
  if (!Predicate.isObjectOrArray(value)) return JSON.stringify(value)
  if (depth === 0) return "[]"
  if (Array.isArray(value)) return `[${value.map((item) => write(item, depth - 1)).join()}]`
  return `{${Object.entries(value)
    .map(([key, item]) => `${JSON.stringify(key)}:${write(item, depth - 1)}`)
    .join()}}`
}

const parse = Schema.decodeUnknownOption(Schema.fromJsonString(Schema.Unknown))

// Every other surface takes no arguments as null, and arguments as their JSON text.
const withObjectArguments = (message: unknown): unknown => {
  if (!Predicate.isObject(message) || message["method"] !== "tools/call") return message
  const { params } = message
  if (!Predicate.isObject(params)) return message
  const given = params["arguments"] ?? {}
  const read = typeof given === "string" ? Option.getOrElse(parse(given), () => given) : given
  return { ...message, params: { ...params, arguments: read } }
}

/** It keeps one level more than arguments may have, so dispatch refuses them as it would have refused the whole. */
export const normalize = (message: unknown): Effect.Effect<string> =>
  Effect.map(ArgumentLimits, ({ maxDepth }) => write(withObjectArguments(message), maxDepth + 2))

const unreadable = (cause: unknown) => {
  const error =
    cause instanceof RpcSerialization.MaxBufferSizeExceeded
      ? { code: INVALID_REQUEST_ERROR_CODE, message: `The line is over ${cause.maxBufferSize} bytes.` }
      : { code: PARSE_ERROR_CODE, message: "The line is not JSON in UTF-8. Send one message on each line." }
  return `${JSON.stringify({ jsonrpc: "2.0", id: null, error })}\n`
}

/** A stream's messages, normalized. A line that holds none is answered with the cause. */
export const normalizeLines: <E>(
  input: Stream.Stream<Uint8Array, E>,
  answer: (line: string) => Effect.Effect<void>
) => Stream.Stream<Uint8Array, E> = (input, answer) =>
  Effect.map(ArgumentLimits, ({ maxBytes }) => {
    const faults: Array<unknown> = []
    // Well above the arguments' limit: only a line that was read has an id for its refusal to name.
    const lines = RpcSerialization.makeNdjson({ maxBufferSize: 16 * maxBytes }).makeUnsafe({
      onDecodeError: (fault) => faults.push(fault)
    })
    const read = Effect.fnUntraced(function* (bytes: Uint8Array) {
      const messages = yield* Effect.forEach(lines.decode(bytes), normalize)
      yield* Effect.forEach(faults.splice(0).map(unreadable), answer)
      return messages.map((message) => `${message}\n`).join("")
    })
    return Stream.encodeText(Stream.mapEffect(input, read))
  }).pipe(Stream.unwrap)

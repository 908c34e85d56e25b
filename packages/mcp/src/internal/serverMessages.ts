import { INVALID_REQUEST_ERROR_CODE, PARSE_ERROR_CODE } from "effect/ai/McpSchema"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as RpcSerialization from "effect/rpc/RpcSerialization"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { ArgumentLimits, ServiceValidationError } from "effect-spec-agents"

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

// `McpServer` walks a message several times, which takes seconds for a megabyte of small values. Arguments go past
// it as one string, under this key, for dispatch alone to judge.
const packed = "effect-spec-agents/arguments"

const pack = (message: unknown, maxDepth: number): unknown => {
  if (!Predicate.isObject(message) || message["method"] !== "tools/call") return message
  const { params } = message
  if (!Predicate.isObject(params)) return message
  // What is cut short is still one level too deep, so it gets the refusal that the whole would.
  return { ...message, params: { ...params, arguments: { [packed]: write(params["arguments"] ?? {}, maxDepth) } } }
}

/** A call's arguments as its client sent them. */
export const unpack = (given: Readonly<Record<string, unknown>>): unknown =>
  typeof given[packed] === "string" ? JSON.parse(given[packed]) : given

const [maxValues, maxLevels] = [2000, 32]

const isSmall = (message: unknown) => {
  let values = 0
  const fits = (value: unknown, level: number): boolean =>
    ++values <= maxValues &&
    (!Predicate.isObjectOrArray(value) ||
      (level < maxLevels && Object.values(value).every((item) => fits(item, level + 1))))
  return fits(message, 0)
}

export const normalize = (message: unknown): Effect.Effect<string, ServiceValidationError> =>
  Effect.flatMap(ArgumentLimits, ({ maxDepth }) => {
    const envelope = pack(message, maxDepth)
    if (isSmall(envelope)) return Effect.succeed(JSON.stringify(envelope))
    const problem = `Apart from a tool's arguments, a message may hold ${maxValues} values, ${maxLevels} levels deep.`
    return Effect.fail(ServiceValidationError.at([], problem, "too_large"))
  })

const isRequest = Schema.is(Schema.Struct({ id: Schema.Union([Schema.String, Schema.Int]) }))

const errorLine = (code: number, message: string, request?: unknown) =>
  `${JSON.stringify({ jsonrpc: "2.0", id: isRequest(request) ? request.id : null, error: { code, message } })}\n`

const unreadable = (cause: unknown) =>
  cause instanceof RpcSerialization.MaxBufferSizeExceeded
    ? errorLine(INVALID_REQUEST_ERROR_CODE, `The line is over ${cause.maxBufferSize} bytes.`)
    : errorLine(PARSE_ERROR_CODE, "The line is not JSON in UTF-8. Send one message on each line.")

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
    const lineOf = (message: unknown) =>
      Effect.matchEffect(normalize(message), {
        onSuccess: (text) => Effect.succeed(`${text}\n`),
        onFailure: (error) => Effect.as(answer(errorLine(INVALID_REQUEST_ERROR_CODE, error.message, message)), "")
      })
    const read = Effect.fnUntraced(function* (bytes: Uint8Array) {
      const messages = lines.decode(bytes)
      yield* Effect.forEach(faults.splice(0).map(unreadable), answer)
      return (yield* Effect.forEach(messages, lineOf)).join("")
    })
    // The last line may have no end.
    return input.pipe(Stream.concat(Stream.succeed(Buffer.from("\n"))), Stream.mapEffect(read), Stream.encodeText)
  }).pipe(Stream.unwrap)

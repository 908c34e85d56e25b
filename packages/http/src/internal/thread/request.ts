import * as ByteSize from "effect/ByteSize"
import * as Effect from "effect/Effect"
import { MaxBodySize } from "effect/http/HttpIncomingMessage"
import { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as Schema from "effect/Schema"
import * as SchemaIssue from "effect/SchemaIssue"
import * as SchemaParser from "effect/SchemaParser"
import {
  ArgumentLimits,
  DeclarationError,
  type Issue,
  type KernelError,
  PreconditionFailed,
  ServiceValidationError
} from "effect-spec-agents"
import { Arguments } from "#kernel"
import { type BodyError, readBody } from "../body.ts"

// Reading the request of a chat client, which posts all its history each time.

export interface Options {
  /** The size of a request with all the history that its client posts. 8 MiB unless set. */
  readonly maxBodyBytes?: number | undefined
}

export const bodyLimit = (api: string, { maxBodyBytes = 8 * 1024 * 1024 }: Options): number => {
  if (Number.isSafeInteger(maxBodyBytes) && maxBodyBytes >= 1) return maxBodyBytes
  throw new DeclarationError(api, "maxBodyBytes must be an integer of at least 1.")
}

export const optional = <S extends Schema.Constraint>(schema: S): Schema.optionalKey<Schema.NullOr<S>> =>
  Schema.optionalKey(Schema.NullOr(schema))

// A router takes path segments of up to 100 characters, and the thread must be reachable under /conversations.
const ThreadId = Schema.NonEmptyString.check(Schema.isMaxLength(100))

/** Reads a thread's id from the field of this name. */
export const threadIdAt = (field: string): ((value: unknown) => Effect.Effect<string, KernelError>) => {
  const storable = Arguments.make("a thread", Schema.Struct({ [field]: Schema.String }))
  return (value) => Effect.tap(decode(ThreadId, value, [field]), (id) => storable.decode({ [field]: id }))
}

const formatIssues = SchemaIssue.makeFormatterStandardSchemaV1()

export const decode = <A>(
  schema: Schema.Codec<A>,
  value: unknown,
  at: Issue["path"],
  onExcessProperty: "ignore" | "error" = "ignore"
): Effect.Effect<A, ServiceValidationError> =>
  Effect.mapError(SchemaParser.decodeUnknownEffect(schema)(value, { onExcessProperty }), (issue) => {
    const { path = [], message } = formatIssues(issue).issues[0]!
    return ServiceValidationError.at([...at, ...(path as Issue["path"])], `${message.slice(0, 200)}.`)
  })

const [quote, backslash, openArray, closeArray, openObject, closeObject, comma] = new TextEncoder().encode('"\\[]{},')

/** Asked of the bytes, since parsing megabytes of brackets or keys would stall the server for seconds. */
const isTooIntricate = (bytes: Uint8Array, maxDepth: number, maxParts: number): boolean => {
  let [depth, parts, inString] = [0, 0, false]
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at]
    if (byte === quote) inString = !inString
    else if (inString) at += byte === backslash ? 1 : 0
    else if (byte === closeArray || byte === closeObject) depth--
    else if (byte === openArray || byte === openObject) [depth, parts] = [depth + 1, parts + 1]
    else if (byte === comma) parts++
    if (depth > maxDepth || parts > maxParts) return true
  }
  return false
}

/** The body, which history and files may bring to `maxBodyBytes`. Arguments lie `levels` down in it. */
export const readWithHistory: (
  maxBodyBytes: number,
  levels: number
) => Effect.Effect<Record<string, unknown>, BodyError, HttpServerRequest> = Effect.fnUntraced(
  function* (maxBodyBytes, levels) {
    const maxDepth = (yield* ArgumentLimits).maxDepth + levels
    const request = yield* HttpServerRequest
    // A request keeps what came of reading it, so `readBody` still reports a failure.
    const bytes = yield* request.arrayBuffer.pipe(
      Effect.provideService(MaxBodySize, ByteSize.bytes(maxBodyBytes)),
      Effect.orElseSucceed(() => new ArrayBuffer(0))
    )
    const maxParts = Math.ceil(maxBodyBytes / 32)
    if (isTooIntricate(new Uint8Array(bytes), maxDepth, maxParts)) {
      const message = `Nested more than ${maxDepth} levels deep, or made of more than ${maxParts} values.`
      return yield* ServiceValidationError.at([], message, "too_deep")
    }
    return yield* readBody(request, maxBodyBytes)
  }
)

/** Holds what is left of a body without its history and files, and the answers in it, to the usual limits. */
export const checkSize: (
  rest: object,
  answers: { readonly count: number; readonly path: Issue["path"] }
) => Effect.Effect<void, BodyError> = Effect.fnUntraced(function* (rest, { count, path }) {
  const { maxBytes, maxItems } = yield* ArgumentLimits
  if (new TextEncoder().encode(JSON.stringify(rest)).length > maxBytes) {
    const message = `Without files and the earlier messages, the body is over ${maxBytes} bytes.`
    return yield* new PreconditionFailed({ status: 413, code: "too_large", message })
  }
  if (count > maxItems) {
    return yield* ServiceValidationError.at(path, `Expected at most ${maxItems} items.`, "too_many_items")
  }
})

import * as ByteSize from "effect/ByteSize"
import * as Effect from "effect/Effect"
import { MaxBodySize } from "effect/http/HttpIncomingMessage"
import { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as Schema from "effect/Schema"
import * as SchemaIssue from "effect/SchemaIssue"
import * as SchemaParser from "effect/SchemaParser"
import {
  ArgumentLimits,
  type Issue,
  type KernelError,
  PreconditionFailed,
  ServiceValidationError
} from "effect-spec-agents"
import { Arguments } from "#kernel"
import { type Content, readContent } from "./content.ts"
import { type BodyError, readBody } from "../body.ts"

/** A posted message. It is only ever handed back to the client that sent it. */
export interface Posted {
  readonly id: string
  readonly role: string
  readonly content?: unknown
}

/** An interrupt's answer, as the arguments of `decide_approval`. */
export interface Answer {
  readonly id: string
  readonly approve: boolean
  readonly reason?: string
  readonly arguments?: Schema.JsonObject
}

/** The part of a `RunAgentInput` that counts. */
export interface Input {
  readonly threadId: string
  readonly runId: string
  readonly messages: ReadonlyArray<Posted>
  /** The user message that the history ends in, if it does. */
  readonly prompt: (Content & { readonly id: string }) | undefined
  readonly answers: ReadonlyArray<Answer>
}

const optional = <S extends Schema.Constraint>(schema: S) => Schema.optionalKey(Schema.NullOr(schema))

// A router takes path segments of up to 100 characters, and the thread must be reachable under /conversations.
const Envelope = Schema.Struct({
  threadId: Schema.NonEmptyString.check(Schema.isMaxLength(100)),
  runId: Schema.String,
  messages: Schema.Array(Schema.Struct({ id: Schema.String, role: Schema.String })),
  resume: optional(
    Schema.Array(
      Schema.Struct({
        interruptId: Schema.String,
        status: Schema.Literals(["resolved", "cancelled"]),
        payload: Schema.optionalKey(Schema.Unknown)
      })
    )
  )
})

const Thread = Arguments.make("a thread", Schema.Struct({ threadId: Schema.String }))

const Payload = Schema.Struct({
  approved: Schema.Boolean,
  editedArgs: optional(Schema.JsonObject),
  reason: optional(Schema.String)
})

/** What an interrupt tells a client to answer with. */
export const responseSchema: Schema.JsonObject = {
  type: "object",
  properties: {
    approved: { type: "boolean" },
    editedArgs: { type: "object", description: "All the arguments to run with instead." },
    reason: { type: "string" }
  },
  required: ["approved"],
  additionalProperties: false
}

const formatIssues = SchemaIssue.makeFormatterStandardSchemaV1()

const decode = <A>(schema: Schema.Codec<A>, value: unknown, at: Issue["path"], onExcessProperty: "ignore" | "error") =>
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

const boundedBody = Effect.fnUntraced(function* (maxBodyBytes: number, maxDepth: number) {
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
})

// A misspelt `editedArgs` must not approve the arguments that it was meant to replace, so no other key passes.
const answerOf = (
  { interruptId: id, status, payload }: NonNullable<(typeof Envelope.Type)["resume"]>[number],
  at: number
): Effect.Effect<Answer, ServiceValidationError> =>
  status === "cancelled"
    ? Effect.succeed({ id, approve: false })
    : Effect.map(
        decode(Payload, payload ?? {}, ["resume", at, "payload"], "error"),
        ({ approved, editedArgs, reason }) => ({
          id,
          approve: approved,
          ...(reason && { reason }),
          ...(approved && editedArgs && { arguments: editedArgs })
        })
      )

const spoken = ["user", "assistant", "tool", "reasoning"]

/** Reads the request. History and files may bring it to `maxBodyBytes`, and the rest is held to the usual limits. */
export const readInput: (maxBodyBytes: number) => Effect.Effect<Input, BodyError | KernelError, HttpServerRequest> =
  Effect.fnUntraced(function* (maxBodyBytes) {
    const { maxBytes, maxDepth, maxItems } = yield* ArgumentLimits
    // Edited arguments lie four levels down.
    const body = yield* boundedBody(maxBodyBytes, maxDepth + 4)
    const { threadId, runId, resume } = yield* decode(Envelope, body, [], "ignore")
    yield* Thread.decode({ threadId })
    const messages = body["messages"] as ReadonlyArray<Posted>
    const at = messages.findLastIndex(({ role }) => spoken.includes(role))
    const last = messages[at]?.role === "user" ? messages[at] : undefined

    const prompt = last && { id: last.id, ...(yield* readContent(last.content, ["messages", at, "content"])) }
    const rest = { ...body, messages: last && { ...last, content: prompt?.text } }
    if (new TextEncoder().encode(JSON.stringify(rest)).length > maxBytes) {
      const message = `Without files and the earlier messages, the body is over ${maxBytes} bytes.`
      return yield* new PreconditionFailed({ status: 413, code: "too_large", message })
    }
    if (resume && resume.length > maxItems) {
      return yield* ServiceValidationError.at(["resume"], `Expected at most ${maxItems} items.`, "too_many_items")
    }
    return { threadId, runId, messages, prompt, answers: yield* Effect.forEach(resume ?? [], answerOf) }
  })

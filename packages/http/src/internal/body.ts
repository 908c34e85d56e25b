import * as ByteSize from "effect/ByteSize"
import * as Effect from "effect/Effect"
import { MaxBodySize } from "effect/http/HttpIncomingMessage"
import type { HttpServerError } from "effect/http/HttpServerError"
import { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as Predicate from "effect/Predicate"
import { ArgumentLimits, PreconditionFailed, ServiceValidationError } from "effect-spec-agents"

export type BodyError = PreconditionFailed | ServiceValidationError

const utf8 = new TextDecoder("utf-8", { fatal: true })

const malformed = (message: string) => ServiceValidationError.at([], message, "invalid_json")

const unreadable = ({ reason }: HttpServerError, maxBytes: number): BodyError =>
  reason._tag === "RequestParseError" && reason.reason === "BodyTooLarge"
    ? new PreconditionFailed({ status: 413, code: "too_large", message: `The body is over ${maxBytes} bytes.` })
    : malformed("The body could not be read.")

/** The request's body, which must be a JSON object. An empty one is `{}`. */
export const jsonBody: Effect.Effect<Record<string, unknown>, BodyError, HttpServerRequest> = Effect.gen(function* () {
  const [request, { maxBytes }] = [yield* HttpServerRequest, yield* ArgumentLimits]
  // A page on another site can post a form with the user's cookies, but cannot give it this type.
  if (request.headers["origin"] && !/^application\/json\s*(;|$)/i.test(request.headers["content-type"] ?? "")) {
    const message = "A browser's request needs Content-Type: application/json."
    return yield* new PreconditionFailed({ status: 415, code: "unsupported_media_type", message })
  }
  const bytes = yield* request.arrayBuffer.pipe(
    Effect.provideService(MaxBodySize, ByteSize.bytes(maxBytes)),
    Effect.mapError((error) => unreadable(error, maxBytes))
  )
  const text = yield* Effect.try({ try: () => utf8.decode(bytes), catch: () => malformed("The body is not UTF-8.") })
  const body: unknown = yield* Effect.try({
    try: () => JSON.parse(text.trim() || "{}"),
    catch: (error) => malformed(`The body is not JSON. ${(error as Error).message}.`)
  })
  return Predicate.isObject(body) ? body : yield* ServiceValidationError.at([], "Expected an object.", "invalid_type")
})

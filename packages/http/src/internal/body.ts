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

const parse = (bytes: ArrayBuffer): Effect.Effect<Record<string, unknown>, BodyError> => {
  let text: string | undefined
  try {
    text = utf8.decode(bytes)
    const body: unknown = JSON.parse(text.trim() || "{}")
    return Predicate.isObject(body)
      ? Effect.succeed(body)
      : Effect.fail(ServiceValidationError.at([], "Expected an object.", "invalid_type"))
  } catch (error) {
    return Effect.fail(
      malformed(text === undefined ? "The body is not UTF-8." : `The body is not JSON. ${(error as Error).message}.`)
    )
  }
}

// A page on another site can post a form with the user's cookies, but cannot give it this type or another method.
const mayBeForged = ({ method, headers }: HttpServerRequest) =>
  method === "POST" && headers["origin"] && !/^application\/json\s*(;|$)/i.test(headers["content-type"] ?? "")

/** A request's body, which must be a JSON object. An empty one is `{}`. */
export const readBody = (
  request: HttpServerRequest,
  maxBytes: number
): Effect.Effect<Record<string, unknown>, BodyError> => {
  if (mayBeForged(request)) {
    const message = "A browser's request needs Content-Type: application/json."
    return Effect.fail(new PreconditionFailed({ status: 415, code: "unsupported_media_type", message }))
  }
  return Effect.matchEffect(Effect.provideService(request.arrayBuffer, MaxBodySize, ByteSize.bytes(maxBytes)), {
    onFailure: (error) => Effect.fail(unreadable(error, maxBytes)),
    onSuccess: parse
  })
}

/** The body of the request under way. */
export const jsonBody: Effect.Effect<Record<string, unknown>, BodyError, HttpServerRequest> = HttpServerRequest.use(
  (request) => ArgumentLimits.use(({ maxBytes }) => readBody(request, maxBytes))
)

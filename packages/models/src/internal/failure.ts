import {
  APICallError,
  InvalidArgumentError,
  InvalidPromptError,
  LoadAPIKeyError,
  LoadSettingError,
  UnsupportedFunctionalityError
} from "@ai-sdk/provider"
import * as AiError from "effect/ai/AiError"
import * as Duration from "effect/Duration"
import * as Formatter from "effect/Formatter"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as wordings from "./wordings.ts"

/** What the SDKs throw before they send anything. */
const refusals = [
  InvalidArgumentError,
  InvalidPromptError,
  LoadAPIKeyError,
  LoadSettingError,
  UnsupportedFunctionalityError
]

const waitAskedFor = (headers: Record<string, string>, body: string, now: number): Duration.Duration | undefined => {
  const header = headers["retry-after"] || undefined
  const millis = [
    Number(headers["retry-after-ms"] || undefined),
    Number(header) * 1000,
    Date.parse(header ?? "") - now,
    Number(/"retryDelay":\s*"([\d.]+)s"/.exec(body)?.[1]) * 1000
  ].find(Number.isFinite)
  return millis === undefined ? undefined : Duration.millis(Math.max(0, millis))
}

/** An error inside a stream comes after the status 200, and may name the status that it stands for. */
const statusOf = (error: unknown): number | undefined =>
  ["statusCode", "status_code", "status", "code"]
    .map((field) => (Predicate.hasProperty(error, field) ? Number(error[field]) : Number.NaN))
    .find((status) => Number.isInteger(status) && status >= 300 && status < 600)

/** As the clients of OpenAI and Anthropic decide it. */
const isPassing = (status: number, headers: Record<string, string>): boolean => {
  const advice = headers["x-should-retry"]
  return advice === "true" || (advice !== "false" && ([408, 409, 429].includes(status) || status >= 500))
}

/** JSON without its indentation and needless escapes, so that it reads as one line. */
const compact = (body: string): string =>
  Result.getOrElse(
    Result.try(() => JSON.stringify(JSON.parse(body))),
    () => body
  )

/**
 * Why a call failed, from whatever an SDK threw or put in its stream. Servers echo keys, so every text passes through
 * `redact`, and the original error is left behind.
 */
export const toReason = (error: unknown, now: number, redact: (text: string) => string): AiError.AiErrorReason => {
  if (AiError.isAiErrorReason(error)) return error
  const message = redact(Predicate.hasProperty(error, "message") ? String(error.message) : String(error))
  if (refusals.some((refusal) => refusal.isInstance(error))) {
    return new AiError.InvalidRequestError({ description: message })
  }

  const call = APICallError.isInstance(error) ? error : undefined
  const sent = call ? compact(call.responseBody ?? "") : error instanceof Error ? "" : Formatter.formatJson(error)
  const body = redact(sent) || message
  const status = statusOf(error)
  if (status === undefined) {
    if (wordings.spentQuota.test(body)) return new AiError.QuotaExhaustedError({ http: { body } })
    if (wordings.filtered.test(body)) return new AiError.ContentPolicyError({ description: message })
    if (wordings.badKey.test(body)) return new AiError.AuthenticationError({ kind: "Unknown", description: message })
    // No refusal came: the connection broke, or the reply did.
    const description = call?.cause && call.statusCode ? redact(`The reply broke off (${call.cause})`) : message
    return call?.isRetryable
      ? new AiError.NetworkError({ reason: "TransportError", method: "POST", url: redact(call.url), description })
      : new AiError.InternalProviderError({ description, http: { body } })
  }

  const description = `HTTP ${status}${call ? ` from ${redact(call.url)}` : ""}: ${body}`.slice(0, 2000)
  const http = { response: { status, headers: {} }, body }
  const headers = call?.responseHeaders ?? {}
  if (status === 402 || wordings.spentQuota.test(body)) return new AiError.QuotaExhaustedError({ http })
  if (wordings.filtered.test(body)) return new AiError.ContentPolicyError({ description, http })
  // OpenAI answers 403 for a model that a project may not use.
  if (status === 401 || (status === 403 && !wordings.unknownModel.test(body)) || wordings.badKey.test(body)) {
    const kind = status === 403 ? "InsufficientPermissions" : "InvalidKey"
    return new AiError.AuthenticationError({ kind, description, http })
  }
  if (!isPassing(status, headers)) {
    return new (status < 500 ? AiError.InvalidRequestError : AiError.UnknownError)({ description, http })
  }
  // RateLimitError is the only reason that can carry a wait.
  const retryAfter = waitAskedFor(headers, body, now)
  return status === 429 || retryAfter !== undefined
    ? new AiError.RateLimitError({ retryAfter, http })
    : new AiError.InternalProviderError({ description, http })
}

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

/** What the SDKs throw before they send anything. */
const refusals = [
  InvalidArgumentError,
  InvalidPromptError,
  LoadAPIKeyError,
  LoadSettingError,
  UnsupportedFunctionalityError
]

/** How OpenAI, Anthropic and Gemini tell a spent quota from a rate limit, which shares its status. */
const spentQuota = /insufficient_quota|enforced_spend_limit_reached|"quotaId":\s*"[^"]*PerDay/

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

/**
 * Why a call failed, from whatever an SDK threw or put in its stream. Servers echo keys, so every text passes through
 * `redact`, and the original error is left behind.
 */
export const toReason = (error: unknown, now: number, redact: (text: string) => string): AiError.AiErrorReason => {
  if (AiError.isAiErrorReason(error)) return error
  const call = APICallError.isInstance(error) ? error : undefined
  const body = call ? (call.responseBody ?? "") : Formatter.formatJson(error)
  const message = Predicate.hasProperty(error, "message") ? String(error.message) : String(error)
  if (refusals.some((refusal) => refusal.isInstance(error))) {
    return new AiError.InvalidRequestError({ description: redact(message) })
  }

  const status = Predicate.hasProperty(error, "statusCode") ? Number(error.statusCode) : Number.NaN
  if (status === 402 || spentQuota.test(body)) return new AiError.QuotaExhaustedError({ http: { body: redact(body) } })
  if (!(status >= 300)) {
    // No refusal came: the connection broke, or the reply did.
    const description = redact(call?.cause && call.statusCode ? `The reply broke off (${call.cause})` : message)
    return call?.isRetryable
      ? new AiError.NetworkError({ reason: "TransportError", method: "POST", url: redact(call.url), description })
      : new AiError.InternalProviderError({ description })
  }

  // Where the SDK could not read the body, its message is only the status text.
  const detail = body.includes(JSON.stringify(message)) ? message : `${message} ${body}`
  const description = redact(`HTTP ${status}${call ? ` from ${call.url}` : ""}: ${detail}`)
    .slice(0, 1000)
    .trim()
  const http = { response: { status, headers: {} }, body: redact(body) }
  if (status === 401 || status === 403) return AiError.reasonFromHttpStatus({ status, description, http })
  if (status !== 408 && status !== 429 && status < 500) return new AiError.InvalidRequestError({ description, http })
  // RateLimitError is the only reason that can carry a wait.
  const retryAfter = waitAskedFor(call?.responseHeaders ?? {}, body, now)
  return status === 429 || retryAfter !== undefined
    ? new AiError.RateLimitError({ retryAfter, http })
    : new AiError.InternalProviderError({ description, http })
}

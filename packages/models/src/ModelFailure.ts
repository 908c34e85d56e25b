import type { AiError } from "effect/ai/AiError"
import * as Predicate from "effect/Predicate"
import * as wordings from "./internal/wordings.ts"

const messages = {
  unknown_model: "The model provider has no such model.",
  wrong_address: "The model provider has nothing at this address.",
  key_refused: "The model provider refused the API key.",
  quota_exhausted: "The model provider's quota is used up.",
  rate_limited: "The model provider is busy. Try again later.",
  provider_down: "The model provider is down or overloaded. Try again later.",
  unreachable: "The model provider could not be reached.",
  content_filtered: "The model provider refused the content.",
  context_full: "The request is too long for the model. Send less, or use a model with a larger context.",
  max_tokens_refused: "The model cannot give a reply as long as maxTokens allows. Lower maxTokens.",
  reasoning_refused: "The model provider refused the model's earlier reasoning.",
  request_refused: "The model provider refused the request.",
  broken_reply: "The model did not give a whole reply."
}

/** The cause of a failed model call. */
export type Code = keyof typeof messages

/** Why a model call failed, in the same terms for every provider. */
export interface ModelFailure {
  readonly code: Code
  /** The cause, in words that an end user may read. */
  readonly message: string
  /** The HTTP status, if the provider gave one. */
  readonly status: number | undefined
  /** The provider's status and words. They may quote the account or the request, so they are for the developer alone. */
  readonly detail: string
}

const refusalOf = (said: string, status: number | undefined): Code => {
  if (wordings.staleReasoning.test(said)) return "reasoning_refused"
  if (wordings.outputLimit.test(said)) return "max_tokens_refused"
  if (wordings.unknownModel.test(said)) return "unknown_model"
  if (status !== 404 || wordings.noRoute.test(said)) return "request_refused"
  return /model|deployment/i.test(said) ? "unknown_model" : "wrong_address"
}

const codeOf = ({ _tag }: AiError["reason"], said: string, status: number | undefined): Code => {
  if (_tag === "AuthenticationError") return "key_refused"
  if (_tag === "QuotaExhaustedError") return "quota_exhausted"
  if (_tag === "ContentPolicyError") return "content_filtered"
  if (_tag === "NetworkError") return "unreachable"
  const isLimited = status === 429 || (_tag === "RateLimitError" && status === undefined)
  if (isLimited && !wordings.overAllowance.test(said)) return "rate_limited"
  if (wordings.contextFull.test(said)) return "context_full"
  if (_tag === "InvalidRequestError") return refusalOf(said, status)
  return status === undefined ? "broken_reply" : "provider_down"
}

/** Names the cause of any `LanguageModel`'s error. */
export const of = ({ reason }: AiError): ModelFailure => {
  const http = "http" in reason ? reason.http : undefined
  const status = http?.response?.status
  const description = Predicate.hasProperty(reason, "description") ? String(reason.description ?? "") : ""
  const words = description || `${status ? `HTTP ${status}: ` : ""}${http?.body || reason.message}`
  const detail = reason._tag === "NetworkError" ? `${reason.url}: ${words}` : words
  const said = http?.body ?? description
  const code = codeOf(reason, said, status)
  const countsReply = code === "context_full" && wordings.outputLimit.test(said)
  return {
    code,
    message: countsReply ? `${messages[code]} Its reply counts too, so a lower maxTokens may do.` : messages[code],
    status,
    detail: detail.replace(/\s+/g, " ").slice(0, 2000)
  }
}

import { AiError, InternalProviderError, isAiError, UnknownError } from "effect/ai/AiError"
import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import { Refusal } from "effect-spec-agents"
import { isContextFull } from "effect-spec-agents/models"
import { RunError } from "../../RunError.ts"

// A provider's own words may quote the account or the request, so they go to the log alone.
const explanations: Partial<Record<AiError["reason"]["_tag"], readonly [code: string, message: string]>> = {
  AuthenticationError: ["key_refused", "The model provider refused the API key."],
  QuotaExhaustedError: ["quota_exhausted", "The model provider's quota is used up."],
  RateLimitError: ["rate_limited", "The model provider is busy. Try again later."],
  NetworkError: ["unreachable", "The model provider could not be reached."],
  ContentPolicyError: ["content_filtered", "The model provider refused the content."],
  InvalidRequestError: ["request_refused", "The model provider refused the request."]
}

const providerFault = (method: string, description: string): AiError =>
  new AiError({ module: "Agent", method, reason: new InternalProviderError({ description }) })

export const brokenOff = (description: string): AiError => providerFault("step", description)

export const fellSilent = (millis: number): AiError =>
  providerFault("wait", `The model sent nothing for ${Duration.format(Duration.millis(millis))}`)

export const isSilence = (error: unknown): boolean =>
  isAiError(error) && error.module === "Agent" && error.method === "wait"

/** Why an attempt failed, in words that the run's owner may read. */
export const describeFailure = (error: unknown): { readonly code: string; readonly message: string } => {
  if (!isAiError(error)) {
    const { code, message } = error instanceof RunError ? error : Refusal.internal.error
    return { code, message }
  }
  if (isSilence(error)) return { code: "timeout", message: "The model went silent for too long." }
  const [code, message] = isContextFull(error)
    ? ["context_full", "The request is too long for the model. Send less, or use a model with a larger context."]
    : (explanations[error.reason._tag] ?? ["broken_reply", "The model did not give a whole reply."])
  return { code, message }
}

/** A failure as the log may have it. Where the request may hold a secret, that is its kind alone. */
export const loggable = (error: AiError, isSecretive: boolean): AiError => {
  if (!isSecretive) return error
  const description = `${error.reason._tag}. The provider's words are withheld, since a tool takes secrets.`
  return new AiError({ module: error.module, method: error.method, reason: new UnknownError({ description }) })
}

export const toRunError = (error: AiError, isSecretive: boolean): RunError =>
  new RunError({
    code: isContextFull(error) ? "context_full" : "model_error",
    message: describeFailure(error).message,
    cause: loggable(error, isSecretive)
  })

/** Whether the same request may fare better, or the wait that the provider asks for first. */
export const mayRetry = (cause: Cause.Cause<AiError | RunError>): boolean | Duration.Duration => {
  const error = Cause.squash(cause)
  if (Cause.hasDies(cause) || !isAiError(error) || !error.isRetryable || isContextFull(error)) return false
  return error.retryAfter ?? true
}

/** Whether the fault is this model's, so that another may do better. A refusal by a guard or a budget holds for all. */
export const mayFallBack = (error: AiError | RunError): boolean =>
  isAiError(error) ? error.reason._tag !== "ContentPolicyError" : error.code === "circuit_open"

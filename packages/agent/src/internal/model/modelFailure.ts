import { AiError, InternalProviderError, isAiError, UnknownError } from "effect/ai/AiError"
import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import { ModelFailure } from "effect-spec-agents/models"
import { internalRefusal } from "#kernel"
import { RunError } from "../../RunError.ts"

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
    const { code, message } = error instanceof RunError ? error : internalRefusal.error
    return { code, message }
  }
  if (isSilence(error)) return { code: "timeout", message: "The model went silent for too long." }
  const { code, message } = ModelFailure.of(error)
  return { code, message }
}

export const failedAs = (error: unknown, code: ModelFailure.Code): boolean =>
  isAiError(error) && ModelFailure.of(error).code === code

/** What the log may say of a failure. Where the request may hold a secret, that is its status or kind alone. */
export const detailOf = (error: AiError, isSecretive: boolean): string => {
  const { status, detail } = ModelFailure.of(error)
  return isSecretive
    ? `${status ? `HTTP ${status}` : error.reason._tag}. The provider's words are withheld, since a tool takes secrets.`
    : detail
}

export const toRunError = (error: AiError, isSecretive: boolean): RunError => {
  const { code, message } = describeFailure(error)
  const withheld = new UnknownError({ description: detailOf(error, true) })
  return new RunError({
    code: code === "context_full" || code === "content_filtered" ? code : "model_error",
    message,
    cause: isSecretive ? new AiError({ module: error.module, method: error.method, reason: withheld }) : error
  })
}

/** Whether the same request may fare better, or the wait that the provider asks for first. */
export const mayRetry = (cause: Cause.Cause<AiError | RunError>): boolean | Duration.Duration => {
  const error = Cause.squash(cause)
  if (Cause.hasDies(cause) || !isAiError(error) || !error.isRetryable || failedAs(error, "context_full")) return false
  return error.retryAfter ?? true
}

/** Whether the fault is this model's, so that another may do better. A refusal by a guard or a budget holds for all. */
export const mayFallBack = (error: AiError | RunError): boolean =>
  isAiError(error) ? error.reason._tag !== "ContentPolicyError" : error.code === "circuit_open"

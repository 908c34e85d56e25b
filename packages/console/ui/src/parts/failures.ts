import { statusOf } from "../api/http.ts"
import { inWords } from "./format.ts"

/** A refusal, a run's error or a call's. An `Error` without a code is the page's own. */
export interface Failure {
  readonly code?: string | undefined
  /** An overseer is given none. */
  readonly message?: string | undefined
}

const broken = "Something went wrong on our side. Try again in a moment."
const noAnswer = "The agent could not answer. Try again in a moment."
const updating = "The app is being updated. Try again in a moment."

/** The library's codes whose messages are written for developers. An app words its own refusals. */
const forPeople: Readonly<Record<string, string>> = {
  internal: broken,
  crashed: broken,
  method_not_allowed: broken,
  unsupported_media_type: broken,
  using_unsupported: broken,
  too_large: "This is too large to send.",
  circuit_open: "A service that this needs keeps failing. Try again in a moment.",
  unknown_agent: "This agent is no longer available.",
  unauthenticated: "You are no longer signed in.",
  invalid_arguments: "Some of what was entered cannot be accepted. Please check it.",
  outcome_unknown: "It is not known whether this took effect. Check before you do it again.",
  model_error: noAnswer,
  invalid_output: noAnswer,
  repeated_call: "The agent kept repeating itself, so it was stopped. Try asking in other words.",
  context_full: "This conversation has grown too long for the agent. Start a new one.",
  content_filtered: "The agent's model declined to answer this.",
  max_tokens_refused: "The model provider refused a reply of the length that the app asks for.",
  unpriced_model: "The agent is not set up to answer yet. Please tell whoever runs this app.",
  budget_exceeded: "The spending limit for this agent has been reached. Try again later.",
  too_many_runs: "Too much is under way at once. Try again when some of it has finished.",
  unavailable: updating,
  served_elsewhere: updating,
  code_changed: "The app has changed since this began, so it cannot go on.",
  not_served: "The app no longer runs this, so it cannot go on."
}

/** A failure in words for someone who did not write the app. */
export const plainly = (failure: Failure): string => {
  const code = statusOf(failure) === 401 ? "unauthenticated" : failure.code
  if (code !== undefined && Object.hasOwn(forPeople, code)) return forPeople[code]!
  const isBug = failure instanceof Error && failure.name !== "Error"
  return isBug || (statusOf(failure) ?? 0) >= 500 ? broken : failure.message || `${inWords(code ?? "failed")}.`
}

const mistaken = "The agent made a mistake in this call, so nothing was done."

/** The library's codes whose messages tell the model what to do next. */
const forTheModel: Readonly<Record<string, string>> = {
  invalid_arguments: mistaken,
  unknown_tool: mistaken,
  empty_plan: mistaken,
  not_a_chat: mistaken,
  not_plannable: "This cannot be part of a plan, so nothing was done.",
  plan_full: "The plan has as many steps as it may, so this one was not added.",
  memory_full: "The agent has as many notes as it may keep.",
  too_large: "This was too large for the agent to handle.",
  internal: "Something went wrong on our side."
}

/** As `plainly`, for a call that an agent made. The reader entered nothing, and cannot try it again. */
export const plainlyOfCall = (failure: Failure & { readonly code: string }): string =>
  Object.hasOwn(forTheModel, failure.code) ? forTheModel[failure.code]! : plainly(failure)

import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Random from "effect/Random"
import * as Schedule from "effect/Schedule"
import { DeclarationError } from "effect-spec-agents"
import type { PlainWrapper } from "./ToolContract.ts"
import { ToolError, ToolGuardError } from "./ToolError.ts"

/** How often something that failed is tried again. Each wait is jittered, and twice as long as the last. */
export interface RetryPolicy {
  /** Attempts after the first. 3 unless set. */
  readonly times?: number | undefined
  /** The first wait. 1 second unless set. */
  readonly baseDelay?: Duration.Input | undefined
  /** Waits stop growing here, and a failure that asks for a longer one is final. 2 minutes unless set. */
  readonly maxDelay?: Duration.Input | undefined
}

export interface ToolRetryPolicy extends RetryPolicy {
  /** The error codes that may go away by themselves, beside `timeout`, `unavailable` and `request_failed`. */
  readonly codes?: ReadonlyArray<string> | undefined
}

/** Throws if the policy cannot work. */
export const checkRetryPolicy = (subject: string, policy: RetryPolicy): void => {
  const { times = 0 } = policy
  if (!Number.isSafeInteger(times) || times < 0) {
    throw new DeclarationError(subject, "retry.times must be an integer of at least 0.")
  }
  for (const key of ["baseDelay", "maxDelay"] as const) {
    if (
      !Option.exists(Duration.fromInput(policy[key] ?? 0), (it) => Duration.isFinite(it) && !Duration.isNegative(it))
    ) {
      throw new DeclarationError(subject, `retry.${key} must be a duration such as "1 second".`)
    }
  }
}

const leastWait = (verdict: boolean | Duration.Duration): number =>
  Duration.isDuration(verdict) ? Duration.toMillis(verdict) : verdict ? 0 : Infinity

/**
 * Runs an effect under a policy. `judge` says whether a failure is tried again, or the least time to wait first.
 * `onWait` runs before each wait.
 */
const run = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  { times = 3, baseDelay = "1 second", maxDelay = "2 minutes" }: RetryPolicy,
  judge: (cause: Cause.Cause<E>) => boolean | Duration.Duration,
  onWait: (wait: Duration.Duration) => Effect.Effect<void> = () => Effect.void
): Effect.Effect<A, E, R> =>
  Effect.catchCause(effect, (first) => {
    // Most first tries succeed, and need no schedule.
    const schedule = Schedule.exponential(baseDelay).pipe(
      Schedule.upTo({ times }),
      Schedule.setInputType<Cause.Cause<E>>(),
      Schedule.map(({ input }) => leastWait(!Cause.hasInterrupts(input) && judge(input))),
      Schedule.while(({ output }) => output < Infinity && output <= Duration.toMillis(maxDelay)),
      Schedule.modifyDelay(({ duration, output }) => {
        const ceiling = Math.min(Duration.toMillis(duration), Duration.toMillis(maxDelay))
        return Effect.map(Random.nextBetween(0.5, 1), (share) => Math.max(ceiling * share, output))
      }),
      Schedule.tap(({ duration }) => onWait(duration))
    )
    let tries = 0
    const next = Effect.suspend(() => (tries++ === 0 ? Effect.failCause(first) : effect))
    return Effect.sandbox(next).pipe(Effect.retry(schedule), Effect.catch(Effect.failCause))
  })

const outages = ["timeout", "unavailable", "request_failed"]

/** Whether a call failed through a defect or an outage. A refusal or a pause is neither. */
export const isOutage = (cause: Cause.Cause<unknown>, codes: ReadonlyArray<string> = []): boolean =>
  cause.reasons.every((reason) => {
    if (!Cause.isFailReason(reason)) return Cause.isDieReason(reason)
    const { error } = reason
    return (
      error instanceof ToolError && !(error instanceof ToolGuardError) && [...outages, ...codes].includes(error.code)
    )
  })

/** Tries a call again after an outage, if its tool only reads or is `idempotent`. `outcome_unknown` is always final. */
export const retrying = (subject: string, policy: ToolRetryPolicy): PlainWrapper => {
  checkRetryPolicy(subject, policy)
  if (policy.codes?.includes("outcome_unknown")) {
    throw new DeclarationError(subject, 'a call that ends as "outcome_unknown" may have written; take it out of codes.')
  }
  return (next, { tool }) =>
    tool.readOnly || tool.idempotent ? run(next, policy, (cause) => isOutage(cause, policy.codes)) : next
}

export const RetryPolicy: { readonly run: typeof run } = { run }

import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as RateLimiter from "effect/persistence/RateLimiter"
import { DeclarationError } from "effect-spec-agents"
import type { Guard, GuardedCall } from "./GuardCall.ts"
import { IsCharged } from "./internal/charging.ts"
import { ToolGuardError } from "./ToolError.ts"

export interface RateLimitOptions {
  /** How many calls one principal may make in a window. */
  readonly limit: number
  /** It opens with the first call. */
  readonly window: Duration.Input
  /** Tools whose guards name the same bucket share one count. Without it, each tool has its own. */
  readonly bucket?: string | undefined
}

/** Keeps the counts of rate limits in this process. Build it once, not for each run. */
export const layerMemory: Layer.Layer<RateLimiter.RateLimiter> = Layer.provide(
  RateLimiter.layer,
  RateLimiter.layerStoreMemory
)

/** As long as an approval can be pending. */
const longestPause = Duration.days(7)

/**
 * Refuses, as `rate_limited`, a principal's calls past the limit. A call that pauses and resumes counts once.
 *
 * ```ts
 * Guard.tool(SendEmail, Guard.rateLimit({ limit: 10, window: "1 hour" }))
 * ```
 */
export const rateLimit = ({ limit, window, bucket }: RateLimitOptions): Guard<RateLimiter.RateLimiter> => {
  const millis = Duration.toMillis(Duration.fromInputUnsafe(window))
  if (!Number.isSafeInteger(limit) || limit < 1)
    throw new DeclarationError("rateLimit", "limit must be an integer of at least 1.")
  if (!(millis >= 1 && Number.isFinite(millis)))
    throw new DeclarationError("rateLimit", "window must be finite, and at least a millisecond.")

  const keyOf = ({ toolName, deps: { user } }: GuardedCall) =>
    JSON.stringify([bucket ? "bucket" : "tool", bucket ?? toolName, limit, millis, user.tenantId ?? null, user.id])

  const refuse = (wait: Duration.Duration) => {
    const seconds = Math.max(1, Math.ceil(Duration.toSeconds(wait)))
    const rate = `${limit} in ${Duration.format(Duration.millis(millis))}`
    return new ToolGuardError({
      code: "rate_limited",
      message: `Too many calls: the limit is ${rate}. Try again in ${Duration.format(Duration.seconds(seconds))}.`
    })
  }

  // Where the limiter's store fails, so does the call.
  const consume = (options: Parameters<RateLimiter.RateLimiter["consume"]>[0]) =>
    RateLimiter.RateLimiter.use((limiter) =>
      Effect.catch(limiter.consume(options), (error) =>
        error.reason._tag === "RateLimitExceeded" ? Effect.fail(refuse(error.reason.retryAfter)) : Effect.die(error)
      )
    )

  // A call that pauses leaves a mark in the limiter, where any process can find it.
  const mark = (call: GuardedCall, tokens: number) =>
    consume({ key: `${keyOf(call)}${call.idempotencyKey}`, limit: 1, window: longestPause, tokens })

  /** Taking no tokens only looks. */
  const take = (tokens: number) =>
    Effect.fnUntraced(function* (call: GuardedCall) {
      if ((yield* IsCharged) || (yield* mark(call, 0)).remaining === 0) return
      const { remaining, resetAfter } = yield* consume({ key: keyOf(call), limit, window, tokens })
      if (remaining + tokens < 1) return yield* refuse(resetAfter)
    })

  return { check: take(0), charge: take(1), onPause: (call) => Effect.ignore(mark(call, 1)) }
}

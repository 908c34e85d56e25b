import type * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { DeclarationError } from "effect-spec-agents"
import { Freshness } from "#kernel"
import { CurrentCache } from "./internal/caching.ts"
import { makeShelf } from "./internal/shelf.ts"
import type { PlainWrapper } from "./ToolContract.ts"

/** How long a read's results are given again, and how many. */
export interface CachePolicy {
  /** 1 minute unless set. */
  readonly timeToLive?: Duration.Input | undefined
  /** For all principals together. 1,000 unless set. The least recently used goes first. */
  readonly maxEntries?: number | undefined
  /** The length of all results as JSON. 10 million characters unless set. */
  readonly maxSize?: number | undefined
  /** Services that differ from run to run and that a plain tool's result depends on. A spec's own seeds count anyway. */
  readonly seeds?: ReadonlyArray<Context.Key<unknown, unknown>> | undefined
}

/** A new cache. The tool itself looks in it once its checks have passed, so no wrapper, guard or gate is skipped. */
const wrapper = (subject: string, policy: CachePolicy): PlainWrapper => {
  const { timeToLive = "1 minute", maxEntries = 1000, maxSize = 10_000_000, seeds = [] } = policy
  if (!Option.exists(Duration.fromInput(timeToLive), Duration.isPositive)) {
    throw new DeclarationError(subject, 'a cache\'s timeToLive must be a duration such as "1 minute".')
  }
  for (const [name, value] of Object.entries({ maxEntries, maxSize })) {
    if (!Number.isSafeInteger(value) || value < 1) {
      throw new DeclarationError(subject, `a cache's ${name} must be an integer of at least 1.`)
    }
  }
  const shelf = makeShelf({ lifetime: Duration.toMillis(timeToLive), maxEntries, maxSize })
  return (next, { tool, deps, idempotencyKey }) =>
    tool.readOnly
      ? Effect.provideService(next, CurrentCache, { shelf, seeds, idempotencyKey })
      : Freshness.writing(deps.user, next)
}

export const CachePolicy: { readonly wrapper: typeof wrapper } = { wrapper }

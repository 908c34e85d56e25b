import * as Effect from "effect/Effect"
import { PreconditionFailed } from "effect-spec-agents"
import type { Owner } from "../../records/Records.ts"
import type { RunLimits } from "../../RunLimits.ts"

/** Counts the runs that a server works on. `take` gives the way to leave the seat, which is safe to call twice. */
export interface Seats {
  readonly take: (owner: Owner, limits: RunLimits) => Effect.Effect<() => void, PreconditionFailed>
}

const refuse = (message: string) => Effect.fail(new PreconditionFailed({ status: 429, code: "too_many_runs", message }))

export const makeSeats = (): Seats => {
  const all = new Set<object>()
  const byOwner = new Map<string, number>()
  return {
    take: ({ tenantId, id }, { perPrincipal, total }) =>
      Effect.suspend(() => {
        const key = JSON.stringify([tenantId, id])
        const own = byOwner.get(key) ?? 0
        if (own >= perPrincipal) return refuse(`You have ${own} runs under way. Wait for one to end, or cancel one.`)
        if (all.size >= total) return refuse("The server has as many runs under way as it takes. Try again shortly.")
        const leave = () => {
          if (!all.delete(leave)) return
          const left = byOwner.get(key)! - 1
          if (left > 0) byOwner.set(key, left)
          else byOwner.delete(key)
        }
        all.add(leave)
        byOwner.set(key, own + 1)
        return Effect.succeed(leave)
      })
  }
}

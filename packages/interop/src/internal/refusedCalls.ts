import * as Result from "effect/Result"
import type { Refusal } from "effect-spec-agents"

/**
 * A loop runs a call that needs no approval, and by then the row may have changed so that it would pass. The refusal
 * that spared the user the question is therefore kept as that call's answer.
 */
export interface RefusedCalls {
  readonly keep: (callId: string, raw: unknown, refusal: Refusal.Refusal) => void
  readonly take: (callId: string | undefined, raw: unknown) => Refusal.Refusal | undefined
}

// Some models repeat their ids, so the arguments count too. Those nested too deep to write down never pass anyway.
const keyOf = (callId: string | undefined, raw: unknown) =>
  Result.getOrUndefined(Result.try(() => JSON.stringify([callId, raw])))

export const makeRefusedCalls = (): RefusedCalls => {
  const waiting = new Map<string | undefined, Array<Refusal.Refusal>>()
  return {
    keep: (callId, raw, refusal) => {
      const key = keyOf(callId, raw)
      if (key !== undefined) waiting.set(key, [...(waiting.get(key) ?? []), refusal])
    },
    take: (callId, raw) => {
      if (waiting.size === 0) return undefined
      const key = keyOf(callId, raw)
      const refusals = waiting.get(key)
      if (refusals?.length === 1) waiting.delete(key)
      return refusals?.shift()
    }
  }
}

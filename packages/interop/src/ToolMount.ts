import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import { type AnySpec, type CallOrigin, Mount, Principal, type Refusal, type SpecRegistry } from "effect-spec-agents"
import { makeRefusedCalls } from "./internal/refusedCalls.ts"

/** A mount's options, and which calls the other library asks about. */
export interface Options<S extends AnySpec, Pool, PoolNeeds, Call, CallNeeds, R> extends Mount.Options<
  S,
  Pool,
  PoolNeeds,
  Call,
  CallNeeds,
  R
> {
  /** Whether the user is asked before a spec runs. Destructive specs unless set. A spec's own `approval` always holds. */
  readonly needsApproval?: (served: Mount.Served<S>) => boolean
}

/** The request that the principal came on, for checks that look at it. */
export type Origin = Pick<CallOrigin, "ipAddress" | "request">

/** A spec as a tool of one principal. Both functions take the arguments as the model sent them, and its id of the call. */
export interface MountedTool extends Mount.Offer {
  /** Absent where nobody is ever asked. It is `false` for a call that dispatch refuses before the gate. */
  readonly needsApproval: ((raw: unknown, callId: string) => Effect.Effect<boolean>) | undefined
  readonly call: (raw: unknown, callId: string | undefined) => Effect.Effect<Schema.JsonObject, Refusal.Refusal>
}

/** Gives the tools that a principal is offered. */
export type ToolMount = (principal: Principal, origin?: Origin) => Effect.Effect<ReadonlyArray<MountedTool>>

/** For adapters: serves a registry to an agent loop that asks for approval first and calls afterwards. */
export const make = <S extends AnySpec, Pool = never, PoolNeeds = never, Call = never, CallNeeds = never, R = never>(
  registry: SpecRegistry<S>,
  options: Options<S, Pool, PoolNeeds, Call, CallNeeds, R> = {}
): NoInfer<Effect.Effect<ToolMount, never, Mount.Needs<S, Pool, PoolNeeds, Call, CallNeeds, R> | Scope>> => {
  const { needsApproval = ({ spec }) => spec.definition.destructive } = options

  const toolOf = (mount: Mount.Mount, offer: Mount.Offer, principal: Principal, origin?: Origin): MountedTool => {
    const call = (raw: unknown) => Effect.provideService(mount.call(offer.name, raw, origin), Principal, principal)
    // Only `false` waives it.
    if (needsApproval({ name: offer.name, spec: offer.spec as S, principal }) === false) {
      return { ...offer, needsApproval: undefined, call }
    }
    const refused = makeRefusedCalls()
    return {
      ...offer,
      needsApproval: (raw, callId) =>
        Effect.match(Effect.provideService(mount.check(offer.name, raw, origin), Principal, principal), {
          onSuccess: () => true,
          onFailure: (refusal) => {
            refused.keep(callId, raw, refusal)
            return false
          }
        }),
      call: (raw, callId) =>
        Effect.suspend(() => {
          const refusal = refused.take(callId, raw)
          return refusal ? Effect.fail(refusal) : call(raw)
        })
    }
  }

  return Mount.make(registry, "agent", options).pipe(
    Effect.map(
      (mount): ToolMount =>
        (principal, origin) =>
          Effect.map(Effect.provideService(mount.list, Principal, principal), (offers) =>
            offers.map((offer) => toolOf(mount, offer, principal, origin))
          )
    )
  )
}

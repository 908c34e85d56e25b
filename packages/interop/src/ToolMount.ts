import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import { type AnySpec, type CallOrigin, Mount, Principal, type Refusal, type SpecRegistry } from "effect-spec-agents"
import { digestOf, Gatekeeper, invoke, type Outcome } from "#kernel"
import { makeOnce } from "./internal/approvedCalls.ts"
import { makeRefusedCalls } from "./internal/refusedCalls.ts"

/** A mount's options, and which calls the other library asks about. */
export interface Options<S extends AnySpec, Pool, PoolNeeds, CallSeeds, CallNeeds, R> extends Mount.Options<
  S,
  Pool,
  PoolNeeds,
  CallSeeds,
  CallNeeds,
  R
> {
  /** Whether the user is asked before a spec runs. Destructive specs unless set. A spec's own `approval` always holds. */
  readonly needsApproval?: (served: Mount.Served<S>) => Outcome<boolean>
}

/** The request that the principal came on, for checks that look at it. */
export type Origin = Pick<CallOrigin, "ipAddress" | "request">

/** A spec as a tool of one principal. Both functions take the arguments as the model sent them, and its id of the call. */
export interface MountedTool extends Mount.Offer {
  /** Absent where nobody is ever asked. It is `false` for a call that dispatch refuses before the gate. */
  readonly needsApproval: ((raw: unknown, callId: string) => Effect.Effect<boolean>) | undefined
  /** With the id of the approval that a write runs on, it runs once, however often that approval is sent. */
  readonly call: (
    raw: unknown,
    callId: string | undefined,
    approvalId?: string
  ) => Effect.Effect<Schema.JsonObject, Refusal.Refusal>
}

/** Gives the tools that a principal is offered. */
export type ToolMount = (principal: Principal, origin?: Origin) => Effect.Effect<ReadonlyArray<MountedTool>>

/** For adapters: serves a registry to an agent loop that asks for approval first and calls afterwards. */
export const make = <
  S extends AnySpec,
  Pool = never,
  PoolNeeds = never,
  CallSeeds = never,
  CallNeeds = never,
  R = never
>(
  registry: SpecRegistry<S>,
  options: Options<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R> = {}
): NoInfer<Effect.Effect<ToolMount, never, Mount.Needs<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R> | Scope>> => {
  const { needsApproval = ({ spec }) => spec.definition.destructive } = options

  return Effect.gen(function* () {
    const [mount, inMemory] = [yield* Mount.make(registry, "agent", options), makeOnce()]
    const hasStore = (yield* Gatekeeper) !== Context.get(Context.empty(), Gatekeeper)

    const toolOf = (offer: Mount.Offer, principal: Principal, origin?: Origin): Effect.Effect<MountedTool> => {
      const { name, spec } = offer
      const [asCaller, refused] = [Effect.provideService(Principal, principal), makeRefusedCalls()]

      const once = Effect.fnUntraced(function* (raw: unknown, approvalId: string) {
        const idempotencyKey = yield* digestOf(principal.tenantId, principal.id, name, approvalId, raw)
        // A store keeps no keys for strangers.
        return yield* hasStore && Principal.isSignedIn(principal)
          ? asCaller(mount.call(name, raw, { ...origin, idempotencyKey }))
          : inMemory(idempotencyKey, asCaller(mount.call(name, raw, origin)))
      })

      const call: MountedTool["call"] = (raw, callId, approvalId) =>
        Effect.suspend(() => {
          const refusal = refused.take(callId, raw)
          // A repeat may be refused for what the first call did, and is owed that call's answer.
          if (approvalId !== undefined && spec.definition.kind === "service") return once(raw, approvalId)
          return refusal ? Effect.fail(refusal) : asCaller(mount.call(name, raw, origin))
        })

      const mustAsk = (raw: unknown, callId: string) =>
        Effect.match(asCaller(mount.check(name, raw, origin)), {
          onSuccess: () => true,
          onFailure: (refusal) => {
            refused.keep(callId, raw, refusal)
            return false
          }
        })

      // Only `false` waives it.
      return Effect.map(
        invoke(() => needsApproval({ name, spec: spec as S, principal })),
        (isNeeded) => ({ ...offer, needsApproval: isNeeded === false ? undefined : mustAsk, call })
      )
    }

    const toolsOf: ToolMount = (principal, origin) =>
      Effect.flatMap(Effect.provideService(mount.list, Principal, principal), (offers) =>
        Effect.forEach(offers, (offer) => toolOf(offer, principal, origin))
      )
    return toolsOf
  })
}

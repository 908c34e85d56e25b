import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Caller } from "../CallContext.ts"
import type { Transactions } from "../Transactor.ts"

export type Around = <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

export const asItIs: Around = (effect) => effect

/** The app's `RowSecurity`, if it has one. */
export interface Security {
  readonly transactions: Transactions
  /** Runs the hook, and then the effect. A transaction must just have begun. */
  readonly enter: (caller: Caller, isNested: boolean) => Around
}

export const Security: Context.Reference<Security | undefined> = Context.Reference<Security | undefined>(
  "effect-spec-agents/RowSecurity",
  { defaultValue: () => undefined }
)

/** The transaction that a hook has prepared. */
export interface Secured {
  /** Brings back its settings, after a nested dispatch has made its own. */
  readonly restore: Effect.Effect<unknown>
  /** Whether this fiber's statements run under the connection's own role. */
  readonly isLifted: boolean
}

export const Secured: Context.Reference<Secured | undefined> = Context.Reference<Secured | undefined>(
  "effect-spec-agents/RowSecurity/Secured",
  { defaultValue: () => undefined }
)

/** Gives each effect a transaction of its own, which the hook has prepared. */
export const securing = (security: Security | undefined, caller: Caller): Around => {
  if (!security) return asItIs
  const { transact, isOpen = Effect.map(Secured, Boolean) } = security.transactions
  return (effect) => Effect.flatMap(isOpen, (isNested) => transact(security.enter(caller, isNested)(effect)))
}

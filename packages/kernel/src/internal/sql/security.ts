import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Caller } from "../../CallContext.ts"
import type { Transactions } from "../../Transactor.ts"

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

export type Statement = readonly [text: string, params: ReadonlyArray<unknown>]

/** One call in a transaction. */
export interface Level {
  readonly caller: Caller
  readonly outer: Level | undefined
  /** The statements of its hook. */
  readonly said: Array<Statement>
  /** The outermost caller whose settings are the same as its own. */
  origin: Caller
}

/** The transaction that a hook has prepared. */
export interface Secured {
  readonly level: Level
  /** Whose settings the connection has now. Every nested dispatch shares this. */
  readonly settings: { of: Level }
  /** Runs its hook, on behalf of this level or of a nested one that is ending. */
  readonly prepare: (on: Secured) => Effect.Effect<unknown>
  /** Whether this fiber's statements run under the connection's own role. */
  readonly isLifted: boolean
  /** Whether they are those of its level's hook. */
  readonly isHook: boolean
}

export const Secured: Context.Reference<Secured | undefined> = Context.Reference<Secured | undefined>(
  "effect-spec-agents/RowSecurity/Secured",
  { defaultValue: () => undefined }
)

/** Gives each effect a transaction of its own, which the hook has prepared. */
export const securing = (security: Security | undefined, caller: Caller): Around => {
  if (!security) return asItIs
  const { transact, isOpen = Effect.map(Secured, Boolean) } = security.transactions
  // Only once the savepoint has ended, since until then a failed call's settings still hold.
  const handBack = Secured.useSync((outer) => {
    if (outer?.settings.of.caller === caller) outer.settings.of = outer.level
  })
  return (effect) =>
    Effect.flatMap(isOpen, (isNested) => {
      const transacted = transact(security.enter(caller, isNested)(effect))
      return isNested ? Effect.ensuring(transacted, handBack) : transacted
    })
}

import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { TransactionConnection } from "effect/sql/SqlClient"
import type { Caller } from "../../CallContext.ts"
import type { Transactions } from "../../Transactor.ts"
import type { Statement } from "./interception.ts"
import type { Settings } from "./settings.ts"

export type Around = <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

/** The app's `RowSecurity`, if it has one. */
export interface Security {
  readonly transactions: Transactions
  readonly secure: (transactions: Transactions, caller: Caller) => Around
}

export const Security: Context.Reference<Security | undefined> = Context.Reference<Security | undefined>(
  "effect-spec-agents/RowSecurity",
  { defaultValue: () => undefined }
)

/** One dispatch's transaction or savepoint. It changes as the connection's settings do. */
export interface Secured {
  readonly caller: Caller
  readonly outer: Secured | undefined
  stage: "opening" | "hook" | "running" | "over"
  /** The outermost caller whose settings are the same as its own. */
  origin: Caller
  /** The statements of its hook. */
  said: Array<Statement>
  /** The `SqlClient` transaction that takes its settings along when it ends: the one around it, or else its own. */
  within?: TransactionConnection.Service | undefined
  /** What it found, where the transaction goes on after it. */
  found?: Settings
  runHook?: Effect.Effect<unknown>
}

export const Secured: Context.Reference<Secured | undefined> = Context.Reference<Secured | undefined>(
  "effect-spec-agents/RowSecurity/Secured",
  { defaultValue: () => undefined }
)

/** Gives each effect a transaction of its own, which the hook has prepared. */
export const securing = (security: Security | undefined, caller: Caller): Around =>
  security ? security.secure(security.transactions, caller) : (effect) => effect

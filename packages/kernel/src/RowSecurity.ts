import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { SqlError } from "effect/sql/SqlError"
import type { CallContext, Caller } from "./CallContext.ts"
import { DeclarationError, type KernelError } from "./Errors.ts"
import { withoutCall } from "./internal/dispatch/lifetimes.ts"
import { checkInterception } from "./internal/sql/interception.ts"
import { Lifted } from "./internal/sql/loginRole.ts"
import { noting, underOwnSettings } from "./internal/sql/ownSettings.ts"
import { secure } from "./internal/sql/secure.ts"
import { type Around, Security } from "./internal/sql/security.ts"
import { clientTransaction, refuseStraySetting, refusingStraySettings } from "./internal/sql/straySettings.ts"
import type { CurrentPrincipal } from "./Principal.ts"
import { Transactor } from "./Transactor.ts"

/** Prepares a transaction for its caller. It reads a seed with `Effect.serviceOption`, since not every call has one. */
export type Hook<R> = (caller: Caller) => Effect.Effect<unknown, KernelError | SqlError, R>

/**
 * Runs an effect's `SqlClient` statements under the connection's own role, where the hook has set another. The store's
 * tables need this. Whatever else the transaction runs meanwhile keeps the hook's role.
 */
export const withLoginRole: Around = (effect) => Effect.provideService(effect, Lifted, true)

/**
 * For an adapter that reaches the `SqlClient`'s connection without its statements: gives a query what those have. It
 * dies if it would see another dispatch's settings, and what it sets is put back.
 */
export const withOwnSettings = <A, E, R>(
  statement: readonly [text: string, params: ReadonlyArray<unknown>],
  query: Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> =>
  Effect.flatMap(Effect.andThen(refuseStraySetting(statement[0]), clientTransaction), (transaction) =>
    transaction ? noting([statement], underOwnSettings(transaction[0])([statement], query)) : query
  )

const otherTransactor = ({ call }: Caller) =>
  new DeclarationError(call.action, "its Transactor is not that of RowSecurity; put both on the same one.")

/**
 * Runs the hook at the start of every transaction that dispatch opens, and gives selectors and checks one too.
 *
 * ```ts
 * RowSecurity.layer(({ principal }) =>
 *   SqlClient.use((sql) => sql`select set_config('app.tenant', ${principal.tenantId ?? ""}, true)`)
 * )
 * ```
 */
export const layer = <R = never>(
  hook: Hook<R>
): Layer.Layer<never, never, Transactor | Exclude<R, CurrentPrincipal | CallContext>> =>
  Layer.effect(
    Security,
    Effect.gen(function* () {
      const [transactions, services] = [yield* Transactor, withoutCall(yield* Effect.context<never>())]
      if (transactions.connection === undefined) {
        throw new DeclarationError("RowSecurity", "the Transactor opens no transactions; use Transactor.layerSql.")
      }
      yield* checkInterception()
      return {
        transactions: { ...transactions, transact: transactions.read ?? transactions.transact },
        secure: (used, caller) => (effect) => {
          if (used.connection !== transactions.connection) return Effect.die(otherTransactor(caller))
          const run = refusingStraySettings(Effect.suspend(() => hook(caller) as Effect.Effect<unknown>))
          const withServices = Effect.updateContext(run, (own: Context.Context<never>) => Context.merge(services, own))
          return secure(effect, { caller, hook: withServices, transactions: used })
        }
      }
    })
  )

import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { CallContext, Caller } from "./CallContext.ts"
import { DeclarationError, type KernelError } from "./Errors.ts"
import { withoutCall } from "./internal/dispatch/lifetimes.ts"
import { newLevel } from "./internal/sql/ownSettings.ts"
import { checkedIfSecured, secureConnection } from "./internal/sql/securedConnection.ts"
import { type Around, Secured, Security } from "./internal/sql/security.ts"
import type { CurrentPrincipal } from "./Principal.ts"
import { Transactor } from "./Transactor.ts"

/** Prepares a transaction for its caller. It reads a seed with `Effect.serviceOption`, since not every call has one. */
export type Hook<R> = (caller: Caller) => Effect.Effect<unknown, KernelError | SqlError, R>

/**
 * Runs an effect's `SqlClient` statements under the connection's own role, where the hook has set another. The store's
 * tables need this. Whatever else the transaction runs meanwhile keeps the hook's role.
 */
export const withLoginRole: Around = (effect) =>
  Effect.withFiber((fiber) => {
    const secured = fiber.getRef(Secured)
    return secured ? Effect.provideService(effect, Secured, { ...secured, isLifted: true }) : effect
  })

/**
 * For an ORM's adapter: dies if the query would see the settings of a nested dispatch in place of its own.
 * `SqlClient` statements do so by themselves.
 */
export const withOwnSettings: <A, E, R>(
  statement: readonly [text: string, params: ReadonlyArray<unknown>],
  query: Effect.Effect<A, E, R>
) => Effect.Effect<A, E, R> = checkedIfSecured

/** Gives a way to bring back the role that the transaction has now. */
const keepRole = (sql: SqlClient): Effect.Effect<Effect.Effect<unknown>> =>
  Effect.map(Effect.orDie(sql<{ role: string }>`select current_setting('role') as role`), ([row]) =>
    Effect.orDie(sql`select set_config('role', ${row!.role}::text, true)`)
  )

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
      const client = Option.getOrUndefined(Context.getOption(services, SqlClient))
      const sql = client?.transactionService === transactions.connection ? client : undefined

      const enter = (caller: Caller, isNested: boolean) =>
        Effect.fnUntraced(function* <A, E, R2>(effect: Effect.Effect<A, E, R2>) {
          const [outer, context] = [isNested ? yield* Secured : undefined, yield* Effect.context<never>()]
          if (sql) secureConnection(Context.getUnsafe(context, sql.transactionService))
          const prepare = (on: Secured) =>
            Effect.setContext(
              Effect.suspend(() => hook(caller) as Effect.Effect<unknown>),
              Context.add(Context.merge(services, context), Secured, on)
            )
          const level = newLevel(caller, outer?.level)
          const settings = outer?.settings ?? { of: level }
          const secured: Secured = { level, settings, prepare, isLifted: false, isHook: false }
          settings.of = level
          // The role is never reset in between, since the outer call's queries may be running meanwhile.
          const inside = Effect.gen(function* () {
            const restoreRole = sql && isNested ? yield* keepRole(sql) : Effect.void
            const value = yield* Effect.andThen(prepare({ ...secured, isHook: true }), effect)
            // A savepoint that is released keeps its settings. One that is rolled back does not.
            yield* Effect.andThen(restoreRole, outer?.prepare(secured) ?? Effect.void)
            return value
          })
          return yield* Effect.provideService(inside, Secured, secured)
        })
      return { transactions: { ...transactions, transact: transactions.read ?? transactions.transact }, enter }
    })
  )

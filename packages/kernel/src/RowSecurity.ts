import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Semaphore from "effect/Semaphore"
import type { SqlError } from "effect/sql/SqlError"
import type { CallContext, Caller } from "./CallContext.ts"
import { DeclarationError, type KernelError } from "./Errors.ts"
import { withoutCall } from "./internal/lifetimes.ts"
import { type Around, asItIs, Secured, Security } from "./internal/security.ts"
import { SqlClient } from "./internal/sqlClient.ts"
import type { CurrentPrincipal } from "./Principal.ts"
import { Transactor } from "./Transactor.ts"

/** Prepares a transaction for its caller. It reads a seed with `Effect.serviceOption`, since not every call has one. */
export type Hook<R> = (caller: Caller) => Effect.Effect<unknown, KernelError | SqlError, R>

/** Runs queries under the connection's own role, where the hook has set another. The store's tables need this. */
export const withLoginRole: Around = (effect) =>
  Effect.withFiber((fiber) => fiber.getRef(Secured)?.withLoginRole(effect) ?? effect)

/** Reads and sets the role of the transaction under way. `null` is the connection's own. */
interface Roles {
  readonly get: Effect.Effect<string | null>
  readonly set: (role: string | null) => Effect.Effect<unknown>
}

const rolesOf = (sql: SqlClient): Roles => ({
  get: sql<{ role: string | null }>`select nullif(current_setting('role'), 'none') as role`.pipe(
    Effect.map(([row]) => row!.role),
    Effect.orDie
  ),
  set: (role) => Effect.orDie(sql`select set_config('role', ${role}::text, true)`)
})

const noRoles: Roles = { get: Effect.succeed(null), set: () => Effect.void }

const leaving = ({ set }: Roles, role: string, restore: Secured["restore"]): Around => {
  const inside: Secured = { restore: Effect.andThen(restore, set(null)), withLoginRole: asItIs }
  // Where the role cannot be set again, the transaction is aborted, and runs nothing more.
  const back = () => Effect.exit(set(role))
  // One at a time, or the first to end would put the role back under the others.
  const turn = Semaphore.makeUnsafe(1)
  return (effect) =>
    turn.withPermit(Effect.acquireUseRelease(set(null), () => Effect.provideService(effect, Secured, inside), back))
}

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
      const sql = Option.getOrUndefined(Context.getOption(services, SqlClient))
      const roles = sql?.transactionService === transactions.connection ? rolesOf(sql) : noRoles

      const enter = (caller: Caller, isNested: boolean) =>
        Effect.fnUntraced(function* <A, E, R2>(effect: Effect.Effect<A, E, R2>) {
          const [outer, context] = [isNested ? yield* Secured : undefined, yield* Effect.context<never>()]
          const prepare = Effect.setContext(
            Effect.suspend(() => hook(caller)) as Effect.Effect<unknown>,
            Context.merge(services, context)
          )
          const restore = Effect.andThen(roles.set(null), prepare)
          // A savepoint that is released keeps its settings. One that is rolled back does not.
          const leave = outer?.restore ?? (isNested ? roles.set(yield* roles.get) : Effect.void)
          yield* outer ? restore : prepare
          const role = yield* roles.get
          const withLoginRole = role === null ? asItIs : leaving(roles, role, restore)
          const value = yield* Effect.provideService(effect, Secured, { restore, withLoginRole })
          yield* leave
          return value
        })
      return { transactions, enter }
    })
  )

import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import * as Option from "effect/Option"
import { activeTransactionConnection, type TransactionConnection } from "effect/sql/SqlClient"
import type { Caller } from "../../CallContext.ts"
import { DeclarationError } from "../../Errors.ts"
import type { Transactions } from "../../Transactor.ts"
import { Enclosure } from "../dispatch/nesting.ts"
import { decorate, intercepted, isSqlTransaction } from "./interception.ts"
import { heedingLoginRole, Lifted } from "./loginRole.ts"
import { holderOf, inForce, latest, noting, outwards, underOwnSettings } from "./ownSettings.ts"
import { Secured } from "./security.ts"
import { namesIn, type Query, readSettings, type Settings, writeSettings } from "./settings.ts"

/** The open transaction, where the Transactor's are those of a `SqlClient`. */
const sqlTransaction = ({ connection }: Transactions) =>
  Context.isKey(connection)
    ? Effect.map(Effect.serviceOption(connection), (open) =>
        Option.getOrUndefined(Option.filter(open, isSqlTransaction))
      )
    : Effect.undefined

/** Keeps each statement to its own fiber's role and settings. Gives a way to query that is exempt. */
const watch = (transaction: TransactionConnection.Service): Query => {
  const [connection] = transaction
  const original = decorate(connection, (original) => {
    const checked = intercepted(original, underOwnSettings(connection))
    return intercepted(heedingLoginRole(original, holderOf(connection), checked), noting)
  })
  return (text, params) =>
    Effect.suspend(() => activeTransactionConnection(transaction)).pipe(
      Effect.andThen(original.execute(text, params, undefined)),
      Effect.orDie
    )
}

/** Takes away the app's settings that the outer call's hook made, since this call's hook may not replace them all. */
const clearOuter = (outer: Secured, { query, catalog }: Settings) => {
  const before = outwards(outer).at(-1)!.found?.values
  const names = new Set([...namesIn(outer.said), ...catalog.set])
  return writeSettings(
    query,
    Array.from(names, (name) => [name, before?.get(name) ?? null])
  )
}

const cannotRestore = ({ call }: Caller) =>
  new DeclarationError(
    call.action,
    "its row security settings would outlive it in the open transaction; give the Transactor a query."
  )

/** Runs the hook and then the effect in a transaction. One that was open before gets its settings back. */
export const secure = Effect.fnUntraced(function* <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  { caller, hook, transactions }: { caller: Caller; hook: Effect.Effect<unknown>; transactions: Transactions }
): Effect.fn.Return<A, E, R> {
  const around = yield* sqlTransaction(transactions)
  const enclosing = yield* inForce(yield* Secured, around?.[0])
  const isNested = transactions.isOpen ? yield* transactions.isOpen : enclosing !== undefined
  const outer = isNested ? enclosing : undefined
  const isSamePrincipal = around && outer && Equal.equals(caller.principal, outer.caller.principal)
  const secured: Secured = {
    caller,
    outer,
    stage: "opening",
    origin: isSamePrincipal ? outer.origin : caller,
    said: []
  }
  const enter = (stage: Secured["stage"]) => Effect.sync(() => void (secured.stage = stage))

  const inside = Effect.gen(function* () {
    const [own, context] = [yield* sqlTransaction(transactions), yield* Effect.context<never>()]
    const query = own ? watch(own) : transactions.query
    // A plan's or a rehearsal's transaction holds only dispatches, each of which runs the hook.
    if (isNested && !query && !outer && !(yield* Enclosure)) throw cannotRestore(caller)
    secured.within = around ?? own
    if (own) latest.set(own[0], secured)
    if (isNested && query) secured.found = yield* readSettings(query, namesIn(outer?.said ?? []), outer?.found?.catalog)

    secured.runHook = Effect.suspend(() => {
      secured.said = []
      return Effect.andThen(enter("hook"), Effect.setContext(hook, context))
    }).pipe(Effect.ensuring(enter("running")))
    // The outer call's queries may go on meanwhile, for as long as both hooks say the same.
    if (!outer || isSamePrincipal) yield* secured.runHook
    if (outer && !(isSamePrincipal && Equal.equals(secured.said, outer.said))) {
      secured.origin = caller
      if (secured.found) yield* clearOuter(outer, secured.found)
      yield* secured.runHook
    }

    const value = yield* effect
    // A savepoint that is released keeps its settings. One that is rolled back does not.
    if (secured.found) yield* writeSettings(secured.found.query, secured.found.values)
    // An ORM's own connection does not show what a hook sets.
    if (!own && outer?.runHook) yield* outer.runHook
    return value
  })
  return yield* transactions
    .transact(inside)
    .pipe(Effect.provideService(Secured, secured), Effect.provideService(Lifted, false), Effect.ensuring(enter("over")))
})

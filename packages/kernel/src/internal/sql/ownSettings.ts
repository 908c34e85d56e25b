import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import { activeTransactionConnection } from "effect/sql/SqlClient"
import type { Connection } from "effect/sql/SqlConnection"
import type { Interceptor } from "./interception.ts"
import { Secured } from "./security.ts"
import { namesIn, readMore, setter } from "./settings.ts"

// A dispatch's settings hold for the whole connection, so a query beside it would see another's rows. Such a query is
// refused. To make it wait could deadlock, if the dispatch awaits its result.

/** The dispatch that last prepared each connection. */
export const latest: WeakMap<Connection, Secured> = new WeakMap()

/** A dispatch and those around it, from the inside out. */
export const outwards = (secured: Secured | undefined): ReadonlyArray<Secured> =>
  secured ? [secured, ...outwards(secured.outer)] : []

/** The innermost of those whose settings still hold on the connection. A forked fiber may outlive its dispatch. */
export const inForce: (secured: Secured | undefined, connection?: Connection) => Effect.Effect<Secured | undefined> =
  Effect.fnUntraced(function* (secured, connection) {
    for (const one of outwards(secured)) {
      if (one.stage === "over" || one.within?.[0] !== connection) continue
      if (!one.within || (yield* Effect.isSuccess(activeTransactionConnection(one.within)))) return one
    }
  })

/** The dispatch whose settings a connection has now. */
export const holderOf = (connection: Connection): Effect.Effect<Secured | undefined> =>
  Effect.suspend(() => inForce(latest.get(connection), connection))

/** Follows what a dispatch sets, so that it can be put back, and so that two with the same settings can be told. */
export const noting: Interceptor = (statements, query) =>
  Secured.use((secured) => {
    const isHook = secured?.stage === "hook"
    for (const statement of isHook ? statements : []) {
      // A hook may read more than the principal.
      if (!Equal.equals(statement, secured!.outer?.said[secured!.said.length])) secured!.origin = secured!.caller
      secured!.said.push(statement)
    }
    if (!secured?.found || secured.stage === "over") return query
    const found = outwards(secured).flatMap((one) => one.found ?? [])
    return Effect.andThen(readMore(found, namesIn(statements.filter(([text]) => isHook || setter.test(text)))), query)
  })

const nameOf = (secured: Secured | undefined) => secured?.caller.call.action ?? "the app's transaction"

/** Dies unless the settings are the fiber's own. They may change while a query waits, so it is checked as it ends too. */
export const underOwnSettings =
  (connection: Connection): Interceptor =>
  (_, query) =>
    Effect.gen(function* () {
      const secured = yield* Secured
      // Its only statement so far is the savepoint, for which Effect makes it wait its turn.
      if (secured?.stage === "opening") return yield* query
      const own = yield* inForce(secured, connection)
      const check = Effect.flatMap(holderOf(connection), (held) =>
        own?.origin === held?.origin
          ? Effect.void
          : Effect.die(
              new Error(
                `${nameOf(own)}: a query ran beside ${nameOf(held)}, which has other row security settings; run them one after the other.`
              )
            )
      )
      return yield* Effect.andThen(check, Effect.tap(query, check))
    })

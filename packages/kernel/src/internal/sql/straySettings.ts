import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { SqlClient, type TransactionConnection } from "effect/sql/SqlClient"
import { CurrentTransformer } from "effect/sql/Statement"
import { DeclarationError } from "../../Errors.ts"
import { Secured } from "./security.ts"
import { setter } from "./settings.ts"

// Where the Transactor has a connection of its own, what a hook sets through the `SqlClient` is lost, and the call
// would run with no tenant and the login role.

/** The open transaction of the `SqlClient` in scope. */
export const clientTransaction: Effect.Effect<TransactionConnection.Service | undefined> = Effect.map(
  Effect.context<never>(),
  (context) => {
    const sql = Context.getOrUndefined(context, SqlClient)
    return sql && Context.getOrUndefined(context, sql.transactionService)
  }
)

export const refuseStraySetting: (text: string) => Effect.Effect<void> = Effect.fnUntraced(function* (text) {
  const secured = yield* Secured
  if (secured?.stage !== "hook" || secured.within || !setter.test(text) || (yield* clientTransaction)) return
  throw new DeclarationError(
    "RowSecurity",
    "the hook sets something through the SqlClient, which the Transactor does not use; set it in the Transactor's transaction."
  )
})

export const refusingStraySettings = <A>(hook: Effect.Effect<A>): Effect.Effect<A> =>
  Effect.flatMap(CurrentTransformer, (next) =>
    Effect.provideService(hook, CurrentTransformer, (statement, ...rest) =>
      Effect.andThen(
        refuseStraySetting(statement.compile()[0]),
        next?.(statement, ...rest) ?? Effect.succeed(statement)
      )
    )
  )

import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { SqlClient, type TransactionConnection } from "effect/sql/SqlClient"
import { CurrentTransformer } from "effect/sql/Statement"
import { DeclarationError } from "../../Errors.ts"
import { Secured } from "./security.ts"
import { setter } from "./settings.ts"

// Refuses a hook's setting that would not last exactly as long as the dispatch's transaction.

/** The open transaction of the `SqlClient` in scope. */
export const clientTransaction: Effect.Effect<TransactionConnection.Service | undefined> = Effect.map(
  Effect.context<never>(),
  (context) => {
    const sql = Context.getOrUndefined(context, SqlClient)
    return sql && Context.getOrUndefined(context, sql.transactionService)
  }
)

/** `SET` without `LOCAL`, or `set_config` whose last argument, past two levels of parentheses, is `false`. */
const forSession =
  /^\s*set\s+(?!local\s|transaction\s|constraints\s)\S|set_config\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*,\s*false\s*\)/i

const refuse = (problem: string) =>
  Effect.die(new DeclarationError("RowSecurity", `the hook sets something ${problem}`))

export const refuseStraySetting: (text: string) => Effect.Effect<void> = Effect.fnUntraced(function* (text) {
  const secured = yield* Secured
  if (secured?.stage !== "hook") return
  if (forSession.test(text)) {
    return yield* refuse("that would stay on the connection; use SET LOCAL, or set_config with true.")
  }
  // The call would run with no tenant, under the login role.
  if (!secured.within && setter.test(text) && !(yield* clientTransaction)) {
    return yield* refuse(
      "through the SqlClient, which the Transactor does not use; set it in the Transactor's transaction."
    )
  }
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

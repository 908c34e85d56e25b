import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Connection } from "effect/sql/SqlConnection"
import { batchOn, type Statement } from "./interception.ts"
import type { Secured } from "./security.ts"

// A role belongs to the connection, which every fiber of a transaction shares. So it is left and taken again in the same
// batch as the statements that need this, where no other statement can come between.

/** Whether this fiber's statements are to run under the connection's own role. */
export const Lifted: Context.Reference<boolean> = Context.Reference("effect-spec-agents/RowSecurity/Lifted", {
  defaultValue: () => false
})

// `null` is the role that the connection began with. 'none' would be its user, who may differ and have no rights.
const leave = "select set_config('spec_agents.role', current_setting('role'), true), set_config('role', null, true)"
const back = "select set_config('role', current_setting('spec_agents.role'), true)"

// SQL with these keywords keeps the hook's role. A savepoint would bring the other back, and an aborted transaction can
// set none.
const savepoints = /\b(savepoint|rollback)\b/i

/** Heeds `withLoginRole` while a dispatch holds the connection. Any other statement goes to `otherwise`. */
export const heedingLoginRole = (
  connection: Connection,
  holder: Effect.Effect<Secured | undefined>,
  otherwise: Connection
): Connection => {
  const isLifted = (statements: ReadonlyArray<Statement>) =>
    Lifted.use((is) =>
      is && !statements.some(([text]) => savepoints.test(text)) ? Effect.map(holder, Boolean) : Effect.succeed(false)
    )
  const lifted = (statements: ReadonlyArray<Statement>) =>
    Effect.map(batchOn(connection)([[leave, []], ...statements, [back, []]]), (results) => results.slice(1, -1))
  const { execute, executeBatch } = otherwise
  return {
    ...otherwise,
    execute: (text, params, transform) =>
      Effect.flatMap(isLifted([[text, params]]), (is) =>
        is
          ? Effect.map(lifted([[text, params]]), ([rows]) => (transform ? transform(rows!) : rows!))
          : execute(text, params, transform)
      ),
    ...(executeBatch && {
      executeBatch: (statements) =>
        Effect.flatMap(isLifted(statements), (is) => (is ? lifted(statements) : executeBatch(statements)))
    })
  }
}

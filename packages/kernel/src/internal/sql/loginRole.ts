import * as Effect from "effect/Effect"
import { PreventSchedulerYield } from "effect/Scheduler"
import type { Connection } from "effect/sql/SqlConnection"
import { noteIfHook } from "./ownSettings.ts"
import { Secured, type Statement } from "./security.ts"

// A role belongs to the connection, which every fiber of a transaction shares. So it is left and taken again in the same
// batch as the statements that need this, where no other statement can come between.

type Batch = NonNullable<Connection["executeBatch"]>

// `null` is the role that the connection began with. 'none' would be its user, who may differ and have no rights.
const leave = "select set_config('spec_agents.role', current_setting('role'), true), set_config('role', null, true)"
const back = "select set_config('role', current_setting('spec_agents.role'), true)"

/** These keep the hook's role. A savepoint would bring the other back, and an aborted transaction can set none. */
const savepoints = /\b(savepoint|rollback)\b/i

/** PGlite has no batches, but runs statements in the order that it gets them, and it gets these in one tick. */
const inOneTick =
  (connection: Connection): Batch =>
  (statements) =>
    Effect.forEach(statements, ([text, params]) => Effect.exit(connection.execute(text, params, undefined)), {
      concurrency: "unbounded"
    }).pipe(
      Effect.provideService(PreventSchedulerYield, true),
      Effect.uninterruptible,
      Effect.flatMap((exits) => Effect.all(exits))
    )

/** The ways to query that heed `withLoginRole`. A statement outside it goes to `otherwise`. */
export const heedingLoginRole = (connection: Connection, otherwise: Connection): Partial<Connection> => {
  const batch = connection.executeBatch?.bind(connection) ?? inOneTick(connection)
  const lifted = (secured: Secured, statements: ReadonlyArray<Statement>) => {
    noteIfHook(secured, statements)
    return Effect.map(batch([[leave, []], ...statements, [back, []]]), (results) => results.slice(1, -1))
  }
  return {
    execute: (text, params, transform) =>
      Secured.use((secured) =>
        secured?.isLifted && !savepoints.test(text)
          ? Effect.map(lifted(secured, [[text, params]]), ([rows]) => (transform ? transform(rows!) : rows!))
          : otherwise.execute(text, params, transform)
      ),
    ...(connection.executeBatch && {
      executeBatch: (statements) =>
        Secured.use((secured) =>
          secured?.isLifted && !statements.some(([text]) => savepoints.test(text))
            ? lifted(secured, statements)
            : otherwise.executeBatch!(statements)
        )
    })
  }
}

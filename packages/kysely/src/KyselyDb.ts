import { Kysely, type KyselyConfig, PostgresAdapter, PostgresIntrospector, PostgresQueryCompiler } from "kysely"
import { type Run, type Use, withRun } from "#orm"
import { makeDriver } from "./internal/driver.ts"

/** Kysely on the `SqlClient` of whoever uses it. It holds no connection, so it can be a module's constant. */
export interface KyselyDb<Tables> {
  /** Runs queries in the current transaction. A kernel error that it throws, or one of `errors`, is its failure. */
  readonly use: Use<Kysely<Tables>>
  /** The database inside `Async.use({ sql: SqlClient, … }, async (services, { run }) => …)`: `Db.on(run)`. */
  readonly on: (run: Run) => Kysely<Tables>
}

/**
 * Kysely queries that join the dispatch's transaction, on PostgreSQL and on the embedded store.
 *
 * ```ts
 * const Db = KyselyDb.make<Tables>()
 * Db.use((db) => db.selectFrom("invoices").selectAll().where("id", "=", id).executeTakeFirst())
 * ```
 */
export const make = <Tables>(options: Omit<KyselyConfig, "dialect"> = {}): KyselyDb<Tables> => {
  const open = (run: Run) =>
    new Kysely<Tables>({
      ...options,
      dialect: {
        createDriver: () => makeDriver(run),
        createAdapter: () => new PostgresAdapter(),
        createIntrospector: (db) => new PostgresIntrospector(db),
        createQueryCompiler: () => new PostgresQueryCompiler()
      }
    })
  return {
    on: open,
    use: (body, ...errors) =>
      withRun(async (run) => {
        const db = open(run)
        try {
          return await body(db)
        } finally {
          // This rolls back a `startTransaction` that was left open.
          await db.destroy()
        }
      }, errors)
  }
}

import type { PGlite } from "@electric-sql/pglite"
import type { DrizzleConfig } from "drizzle-orm"
import type { PgDatabase, PgQueryResultHKT } from "drizzle-orm/pg-core"
import { drizzle } from "drizzle-orm/pglite"
import { type Run, type Use, withRun } from "#orm"
import { makeClient } from "./internal/client.ts"

interface Result<Row> {
  readonly rows: Array<Row>
  readonly rowCount: number
}

interface QueryResult extends PgQueryResultHKT {
  readonly type: Result<this["row"]>
}

/** A Drizzle database. `execute`, and a write without `returning`, give `{ rows, rowCount }`. */
export type Database<Schema extends Record<string, unknown> = Record<string, never>> = PgDatabase<QueryResult, Schema>

/** Drizzle's options, but for `cache`: it would keep rows that were rolled back, or that are another tenant's. */
export type Options<Schema extends Record<string, unknown>> = Omit<DrizzleConfig<Schema>, "cache">

/** Drizzle on the `SqlClient` of whoever uses it. It holds no connection, so it can be a module's constant. */
export interface Drizzle<Schema extends Record<string, unknown>> {
  /** Runs queries in the current transaction. A kernel error that it throws, or one of `errors`, is its failure. */
  readonly use: Use<Database<Schema>>
  /** The database inside `Async.use({ sql: SqlClient, … }, async (services, { run }) => …)`: `Db.on(run)`. */
  readonly on: (run: Run) => Database<Schema>
}

/**
 * Drizzle queries that join the dispatch's transaction, on PostgreSQL and on the embedded store.
 *
 * ```ts
 * const Db = Drizzle.make({ schema })
 * Db.use((db) => db.query.invoices.findFirst({ where: eq(invoices.id, id) }))
 * ```
 */
export const make = <Schema extends Record<string, unknown> = Record<string, never>>(
  options: Options<Schema> = {}
): Drizzle<Schema> => {
  const open = (run: Run) =>
    drizzle({ ...options, client: makeClient(run) as unknown as PGlite }) as unknown as Database<Schema>
  return { on: open, use: (body, ...errors) => withRun((run) => body(open(run)), errors) }
}

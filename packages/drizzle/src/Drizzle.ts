import {
  createTableRelationsHelpers,
  DefaultLogger,
  type DrizzleConfig,
  extractTablesRelationalConfig,
  NoopLogger
} from "drizzle-orm"
import { PgDatabase, PgDialect, type PgQueryResultHKT } from "drizzle-orm/pg-core"
import { type Run, type Use, withRun } from "#orm"
import { Session, type Setup } from "./internal/session.ts"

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

const setupOf = ({ schema: fullSchema, casing, logger }: Options<Record<string, unknown>>): Setup => {
  const { tables, tableNamesMap } = extractTablesRelationalConfig(fullSchema ?? {}, createTableRelationsHelpers)
  return {
    dialect: new PgDialect(casing && { casing }),
    schema: fullSchema && { fullSchema, schema: tables, tableNamesMap },
    logger: logger === true ? new DefaultLogger() : logger || new NoopLogger()
  }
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
  const setup = setupOf(options)
  const open = (run: Run) =>
    new PgDatabase(setup.dialect, new Session(run, setup), setup.schema) as unknown as Database<Schema>
  return { on: open, use: (body, ...errors) => withRun((run) => body(open(run)), errors) }
}

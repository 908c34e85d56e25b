import { type Logger, type RelationalSchemaConfig, type SQL, sql, type TablesRelationalConfig } from "drizzle-orm"
import { type PgDialect, PgTransaction, type PgTransactionConfig } from "drizzle-orm/pg-core"
import { type PgRemoteQueryResultHKT, PgRemoteSession, type RemoteCallback } from "drizzle-orm/pg-proxy"
import { query, type Run, transaction } from "#orm"
import { parserOf } from "./values.ts"

// Drizzle's other drivers each import their database's package. Its proxy driver imports none, but lacks transactions.

type Tables = Record<string, unknown>

/** What all of a database's sessions share. */
export interface Setup {
  readonly dialect: PgDialect
  readonly schema: RelationalSchemaConfig<TablesRelationalConfig> | undefined
  readonly logger: Logger
}

const callbackOn =
  (run: Run): RemoteCallback =>
  async (text, params, method) => {
    const { fields, values, rowCount } = await run(query(text, params))
    const columns = fields.map(({ dataTypeID }) => parserOf(dataTypeID))
    const rows = values.map((row) => row.map((value, at) => (value === null ? null : columns[at]!(value))))
    if (method === "all") return { rows }
    const named = rows.map((row) => Object.fromEntries(fields.map(({ name }, at) => [name, row[at]])))
    // The driver hands `rows` to the caller of `execute` as it is.
    return { rows: { rows: named, fields, rowCount } as never }
  }

/** Drizzle's queries, on the `SqlClient` that `run` has. */
export class Session extends PgRemoteSession<Tables, TablesRelationalConfig> {
  readonly #run: Run
  readonly #setup: Setup

  constructor(run: Run, setup: Setup) {
    super(callbackOn(run), setup.dialect, setup.schema, { logger: setup.logger })
    this.#run = run
    this.#setup = setup
  }

  override async all<Row>(statement: SQL): Promise<Array<Row>> {
    return (await this.execute<{ rows: Array<Row> }>(statement)).rows
  }

  override async count(statement: SQL): Promise<number> {
    return Number((await this.all<{ count: unknown }>(statement))[0]!.count)
  }

  override transaction<A>(body: (tx: Transaction) => Promise<A>, config?: PgTransactionConfig): Promise<A> {
    const { dialect, schema } = this.#setup
    return this.#run(
      transaction(async (inside) => {
        const tx = new Transaction(dialect, new Session(inside, this.#setup), schema)
        if (config) await tx.setTransaction(config)
        return body(tx)
      })
    )
  }
}

class Transaction extends PgTransaction<PgRemoteQueryResultHKT, Tables, TablesRelationalConfig> {
  // A savepoint hides an older one of its name until it is released, so one name serves every depth.
  override async transaction<A>(body: (tx: Transaction) => Promise<A>): Promise<A> {
    await this.execute(sql`savepoint drizzle`)
    const release = () => this.execute(sql`release savepoint drizzle`)
    try {
      const result = await body(this)
      await release()
      return result
    } catch (error) {
      await this.execute(sql`rollback to savepoint drizzle`)
      await release()
      throw error
    }
  }
}

import { type CompiledQuery, type DatabaseConnection, type Driver, type QueryResult } from "kysely"
import pg from "pg"
import utils from "pg/lib/utils.js"
import { isInTransaction, query, type Run, transaction } from "#orm"

const writes = new Set(["INSERT", "UPDATE", "DELETE", "MERGE"])

const rolledBack = Symbol("rolled back")

/** A transaction or savepoint of the `SqlClient`, which stays open until it is told how to end. */
interface Open {
  readonly run: Run
  readonly end: (how: "commit" | "roll back") => Promise<void>
}

const begin = (run: Run): Promise<Open> =>
  new Promise((opened, failed) => {
    const held = (inside: Run) =>
      new Promise<void>((commit, rollBack) => {
        const end: Open["end"] = (how) => (how === "commit" ? commit() : rollBack(rolledBack), ended)
        opened({ run: inside, end })
      })
    const ended = run(transaction(held)).catch((error) => (error === rolledBack ? undefined : Promise.reject(error)))
    ended.catch(failed)
  })

class Connection implements DatabaseConnection {
  readonly run: Run
  open: Open | undefined
  isUsed = false

  constructor(run: Run) {
    this.run = run
  }

  async executeQuery<Row>(compiled: Pick<CompiledQuery, "sql" | "parameters">): Promise<QueryResult<Row>> {
    const run = this.open?.run ?? this.run
    if (this.isUsed && !this.open && !(await run(isInTransaction))) {
      throw new Error("KyselyDb: only a transaction keeps one connection; use `db.transaction()`.")
    }
    this.isUsed = true
    const params = compiled.parameters.map((value) => utils.prepareValue(value))
    const { command, fields, rowCount, values } = await run(query(compiled.sql, params))
    const parsers = fields.map(({ dataTypeID }) => pg.types.getTypeParser(dataTypeID))
    const entry = (value: string | null, at: number) => [fields[at]!.name, value === null ? null : parsers[at](value)]
    const rows = values.map((row) => Object.fromEntries(row.map(entry)))
    return writes.has(command) ? { rows, numAffectedRows: BigInt(rowCount) } : { rows }
  }

  streamQuery(): never {
    throw new Error("KyselyDb: `stream` is not offered; read the rows in pages.")
  }

  async say(text: string): Promise<void> {
    await this.executeQuery({ sql: text, parameters: [] })
  }

  async end(how: "commit" | "roll back"): Promise<void> {
    const { open } = this
    this.open = undefined
    await open?.end(how)
  }
}

const onSavepoint = (command: string) => (connection: Connection, name: string) =>
  connection.say(`${command} "${name.replaceAll('"', '""')}"`)

/** Sends Kysely's queries through `run`, with the values of `pg`. */
export const makeDriver = (run: Run): Driver => {
  const acquired = new Set<Connection>()
  return {
    init: async () => {},
    async acquireConnection() {
      const connection = new Connection(run)
      acquired.add(connection)
      return connection
    },
    releaseConnection: async (connection: Connection) => void acquired.delete(connection),
    async beginTransaction(connection: Connection, { isolationLevel, accessMode }) {
      connection.open = await begin(run)
      const modes = [isolationLevel && `isolation level ${isolationLevel}`, accessMode].filter(Boolean)
      if (modes.length === 0) return
      // Kysely does not roll back a transaction that failed to begin.
      await connection.say(`set transaction ${modes.join(", ")}`).catch(async (error) => {
        await connection.end("roll back")
        throw error
      })
    },
    commitTransaction: (connection: Connection) => connection.end("commit"),
    rollbackTransaction: (connection: Connection) => connection.end("roll back"),
    savepoint: onSavepoint("savepoint"),
    rollbackToSavepoint: onSavepoint("rollback to"),
    releaseSavepoint: onSavepoint("release"),
    destroy: async () => void (await Promise.all(Array.from(acquired, (each) => each.end("roll back"))))
  }
}

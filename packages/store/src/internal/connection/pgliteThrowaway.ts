import * as PgliteClient from "@effect/sql-pglite/PgliteClient"
import { type messages, parse, protocol, type QueryOptions, type Results } from "@electric-sql/pglite"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type { SqlClient } from "effect/sql/SqlClient"
import type { StoreError } from "effect-spec-agents/agent"
import { Database, layerClient, start } from "./pglite.ts"

const { serialize } = protocol

interface Prepared {
  readonly name: string
  readonly parameterTypes: ReadonlyArray<number>
  readonly columns: ReadonlyArray<messages.BackendMessage>
}

/** A statement's text varies with the number of rows that it adds. */
const mostPrepared = 500

const isOfStore = (text: string) => /^\s*(with|select|insert|update|delete)\s/.test(text) && /\bspec_agents_/.test(text)

/**
 * PGlite plans each statement anew and sends it in six parts, which is most of what a trial costs. This one sends two, and
 * keeps the store's statements prepared. That is safe here, since no other release migrates a throwaway database.
 */
class Throwaway extends Database {
  readonly #prepared = new Map<string, Prepared>()
  #named = 0

  #send(...parts: ReadonlyArray<Uint8Array>) {
    return this.execProtocolStream(Buffer.concat([...parts, serialize.sync()]), { syncToFs: false })
  }

  async #prepare(text: string): Promise<Prepared> {
    // The app's statements are planned each time, as on its own database.
    const name = this.#prepared.size < mostPrepared && isOfStore(text) ? `spec_agents_${++this.#named}` : ""
    const reply = await this.#send(serialize.parse({ name, text }), serialize.describe({ type: "S", name }))
    const columns = reply.filter((message) => message.name === "rowDescription")
    const prepared = { name, parameterTypes: parse.parseDescribeStatementResults(reply), columns }
    if (name) this.#prepared.set(text, prepared)
    return prepared
  }

  async #execute<T>(text: string, params: ReadonlyArray<unknown>): Promise<Results<T>> {
    const { name, parameterTypes, columns } = this.#prepared.get(text) ?? (await this.#prepare(text))
    const values = params.map((value, at) =>
      value === null || value === undefined ? null : (this.serializers[parameterTypes[at]!] ?? String)(value)
    )
    const reply = await this.#send(serialize.bind({ statement: name, values }), serialize.execute({}))
    return parse.parseResults([...columns, ...reply], this.parsers)[0] as Results<T>
  }

  override async query<T>(text: string, params: Array<unknown> = [], options?: QueryOptions): Promise<Results<T>> {
    await this._checkReady()
    if (/^\s*(discard|deallocate( prepare)?)\s+all\b/i.test(text)) this.#prepared.clear()
    return options
      ? super.query(text, params, options)
      : this._runExclusiveTransaction(() => this.runExclusive(() => this.#execute<T>(text, params)))
  }
}

/** A database in memory for an eval's trials. It begins as a dump, or else empty. */
export const layerThrowaway = (dump: Blob | undefined): Layer.Layer<SqlClient, StoreError> =>
  layerClient(
    Effect.flatMap(start(dump ? { loadDataDir: dump } : {}, Throwaway), (liveClient) =>
      PgliteClient.fromClient({ liveClient })
    ),
    "It needs about 1 GB of memory; PostgreSQL at DATABASE_URL does not."
  )

import { AsyncLocalStorage } from "node:async_hooks"
import { PrismaPg } from "@prisma/adapter-pg"
import type { TextRows } from "#orm"

// Prisma's own adapter converts values and errors. Only the pool under it is replaced.

/** Sends a statement for one caller. */
export type Send = (text: string, params: ReadonlyArray<unknown>) => Promise<TextRows>

interface Query {
  readonly text: string
  readonly values: ReadonlyArray<unknown>
  readonly types: { getTypeParser(type: number, format: "text"): (text: string) => unknown }
}

// Prisma starts a transaction where it is asked to. Its queries run later, from wherever a batch or an `await` began.
const starting = new AsyncLocalStorage<Array<Send>>()

/** Gives `send` the queries of the one Prisma transaction that `start` begins. */
export const sendingWith = <A>(send: Send, start: () => A): A => starting.run([send], start)

const refuse = () =>
  Promise.reject(new Error("PrismaDb: this query is in no call's transaction; send it through the `db` of `Db.use`."))

const ignore = () => {}

const connectionOf = (send: Send) => ({
  async query({ text, values, types }: Query) {
    // The `SqlClient` begins and ends the real transaction.
    if (text === "BEGIN" || text === "COMMIT" || text === "ROLLBACK") return { fields: [], rows: [] }
    const { fields, rowCount, values: rows } = await send(text, values)
    const parsers = fields.map(({ dataTypeID }) => types.getTypeParser(dataTypeID, "text"))
    const parse = (value: string | null, at: number) => (value === null ? null : parsers[at]!(value))
    return { fields, rowCount, rows: rows.map((row) => row.map(parse)) }
  },
  on: ignore,
  removeListener: ignore,
  release: ignore
})

const pool = {
  query: refuse,
  async connect() {
    const send = starting.getStore()?.pop()
    return send ? connectionOf(send) : refuse()
  }
}

export const makeAdapter = (schema: string | undefined): Pick<PrismaPg, "provider" | "adapterName" | "connect"> => {
  const own = new PrismaPg({}, schema === undefined ? {} : { schema })
  return {
    provider: own.provider,
    adapterName: own.adapterName,
    async connect() {
      const adapter = await own.connect()
      Object.assign(adapter.underlyingDriver(), pool)
      return adapter
    }
  }
}

import type { PrismaPg } from "@prisma/adapter-pg"
import * as Effect from "effect/Effect"
import type { Slice } from "effect-spec-agents"
import { isInTransaction, transaction, type Use, withRun } from "#orm"
import { makeAdapter } from "./internal/adapter.ts"
import { type Client, session } from "./internal/session.ts"

/** What `Db.use` gives: the same type as the `tx` of Prisma's `$transaction`. */
export type Database<PrismaClient> = Omit<PrismaClient, "$connect" | "$disconnect" | "$on" | "$use" | "$extends">

/** Prisma on the `SqlClient` of whoever uses it. It holds no connection, so it can be a module's constant. */
export interface PrismaDb<PrismaClient> {
  /**
   * Runs queries in the current transaction, or else in one of their own. A kernel error that it throws, or one of
   * `errors`, is its failure.
   */
  readonly use: Use<Database<PrismaClient>>
}

/**
 * Prisma queries that join the dispatch's transaction, on PostgreSQL and on the embedded store. `schema` is the
 * PostgreSQL schema of your tables, as for `PrismaPg`.
 *
 * ```ts
 * const Db = PrismaDb.make((adapter) => new PrismaClient({ adapter }))
 * Db.use((db) => db.invoice.findUnique({ where: { id } }))
 * ```
 */
export const make = <PrismaClient extends { readonly $transaction: unknown }>(
  makeClient: (adapter: Pick<PrismaPg, "provider" | "adapterName" | "connect">) => PrismaClient,
  options: { readonly schema?: string | undefined } = {}
): PrismaDb<PrismaClient> => {
  const client = makeClient(makeAdapter(options.schema)) as Client
  return {
    use: (body, ...errors) =>
      Effect.flatMap(isInTransaction, (isInside) =>
        withRun((run) => {
          const work = (inside: typeof run) => session(client, inside, (db) => body(db as Database<PrismaClient>))
          // Prisma takes a transaction to be open, and so begins none for a write of several statements.
          return isInside ? work(run) : run(transaction(work))
        }, errors)
      )
  }
}

/** The arguments of `findMany` that pick a page. */
export interface Page {
  readonly orderBy: Array<Record<string, "asc" | "desc">>
  readonly skip: number
  readonly take: number
}

/**
 * A list's page as arguments of `findMany`. Each of the spec's `sorts` must be a field of the model. `key` is the unique
 * field, or fields, that break ties, so that no row shows on two pages.
 *
 * ```ts
 * const rowsOf = (slice: Slice) => Db.use((db) => db.order.findMany({ where, ...PrismaDb.page(slice, { key: "id" }) }))
 * ```
 */
export const page = (
  { offset, limit, ordering }: Slice,
  { key }: { readonly key: string | readonly [string, ...ReadonlyArray<string>] }
): Page => ({
  orderBy: [...ordering, ...[key].flat().map((name) => ({ name, descending: false }))].map(({ name, descending }) => ({
    [name]: descending ? "desc" : "asc"
  })),
  skip: offset,
  take: limit
})

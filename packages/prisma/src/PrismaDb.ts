import type { PrismaPg } from "@prisma/adapter-pg"
import * as Effect from "effect/Effect"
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

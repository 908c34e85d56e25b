import { AsyncLocalStorage } from "node:async_hooks"
import * as Predicate from "effect/Predicate"
import { query, type Run, transaction } from "#orm"
import { type Send, sendingWith } from "./adapter.ts"

type Body<A> = (db: object) => PromiseLike<A>

/** What is used of a `PrismaClient`. */
export interface Client {
  $transaction<A>(body: (tx: object) => Promise<A>, options: object): Promise<A>
}

// The call has its own time limit, and the pool has one for waiting. This is the longest that a timer can be.
const unlimited = { timeout: 2 ** 31 - 1, maxWait: 2 ** 31 - 1 }

const inOrder = async (queries: ReadonlyArray<PromiseLike<unknown>>) => {
  const results = []
  for (const each of queries) results.push(await each)
  return results
}

/** The queries of an array were made by the `db` around its savepoint, and run inside it. */
const moved = new AsyncLocalStorage<{ readonly from: Run; readonly to: Run }>()

// Prisma's own would send an array through another connection, and cannot keep two savepoints apart.
const savepoint =
  (client: Client, run: Run) =>
  async (work: Body<unknown> | ReadonlyArray<PromiseLike<unknown>>, options?: { isolationLevel?: string }) => {
    if (options?.isolationLevel) {
      throw new Error(
        "PrismaDb: `db.$transaction` is a savepoint, which has no isolation level; lock the rows instead."
      )
    }
    return run(
      transaction((inside) =>
        typeof work === "function" ? session(client, inside, work) : moved.run({ from: run, to: inside }, inOrder, work)
      )
    )
  }

/**
 * Gives `body` a client whose queries all go through `run`. To Prisma this is an interactive transaction: it ties each
 * lazy query to the one that made it, and batches none across two.
 */
export const session = async <A>(client: Client, run: Run, body: Body<A>): Promise<A> => {
  let failure: unknown
  const send: Send = (text, params) => {
    const move = moved.getStore()
    return (move?.from === run ? move.to : run)(query(text, params)).catch((error) => {
      // What follows a failure only says that the transaction is aborted.
      if (error.code !== "25P02") failure = error
      throw error
    })
  }
  const $transaction = savepoint(client, run)
  const open = async (tx: object) =>
    body(new Proxy(tx, { get: (_, key) => (key === "$transaction" ? $transaction : Reflect.get(tx, key)) }))
  try {
    return await sendingWith(send, () => client.$transaction(open, unlimited))
  } catch (thrown) {
    // Prisma's errors drop their cause, by which the Transactor knows a deadlock or a lost connection.
    if (failure && Predicate.hasProperty(thrown, "clientVersion") && thrown !== failure) {
      Object.assign(thrown, { cause: failure })
    }
    throw thrown
  }
}

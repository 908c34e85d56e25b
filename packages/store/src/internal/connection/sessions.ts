import * as PgConnection from "@effect/sql-pg/PgConnection"
import type * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type { SqlError } from "effect/sql/SqlError"
import { meetsPooler } from "./client.ts"
import { patienceMillis } from "./line.ts"

/** How the `application_name` of each of the store's connections begins. */
export const namePrefix = "spec-agents/"

/** One of this role's sessions, as the server sees it. */
export interface Session {
  readonly name: string
  /** Whether it runs a statement, and is not just waiting for us. True where the server does not tell. */
  readonly isWorking: boolean
  readonly isInTransaction: boolean
  /** When it last began or ended a statement, by `performance.now()`. */
  readonly changedAt: number
}

export interface Census {
  readonly sessions: ReadonlyArray<Session>
  /** Behind a pooler, a connection between two transactions has no session. */
  readonly isPooled: boolean
}

const ofThisRole = "from pg_stat_activity where datname = current_database() and usename = session_user"

const list = `
  select application_name, xact_start is not null,
    coalesce(state not like 'idle%' and wait_event_type is distinct from 'Client', true),
    coalesce(extract(epoch from now() - state_change) * 1000, 0)::float8
  ${ofThisRole} and pid <> pg_backend_pid()`

// Between transactions, a pooler's session keeps the name of its last client, and is not ours to end.
const end = `
  select pg_terminate_backend(pid) ${ofThisRole}
    and application_name = any ($1::text[]) and (xact_start is not null or not $2::boolean)`

/**
 * Asks the server, on a new connection, what its sessions do. It first ends the sessions of the `lost` connections:
 * a server that never heard them close would keep their locks for hours.
 */
export const takeCensus: (
  config: PgConnection.Config,
  lost: ReadonlyArray<string>
) => Effect.Effect<Census, SqlError | Cause.TimeoutError> = Effect.fnUntraced(function* (config, lost) {
  const connection = yield* PgConnection.make(config)
  const ask = Effect.gen(function* () {
    const isPooled = yield* meetsPooler(connection)
    if (lost.length > 0) yield* Effect.ignore(connection.query(end, [lost, isPooled]), { log: "Warn" })
    const rows = yield* connection.queryValues(list)
    const sessions = rows.map(([name, isInTransaction, isWorking, age]) => ({
      name: String(name),
      isInTransaction: isInTransaction === true,
      isWorking: isWorking === true,
      changedAt: performance.now() - Number(age)
    }))
    return { sessions, isPooled }
  })
  // Closing the connection ends it at once. Interrupting it would wait for the server.
  return yield* Effect.timeout(Fiber.join(yield* Effect.forkDetach(ask)), patienceMillis)
}, Effect.scoped)

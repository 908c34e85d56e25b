import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { BeginTransaction, type SqlClient } from "effect/sql/SqlClient"
import { isSqlError, type SqlError } from "effect/sql/SqlError"
import { type Fragment, fragment, parameter } from "effect/sql/Statement"
import { NotFound, type PageSource, RowSecurity } from "effect-spec-agents"
import type { StoreError } from "effect-spec-agents/agent"
import { currentOwner, type Scoped } from "#agent"
import { isSqlTransaction } from "#kernel"
import { toText } from "./columns.ts"
import { queryFailed } from "./failure.ts"
import type { Reader } from "./reader.ts"

/** Who asks, as the `tenant_id` and `owner_id` columns hold it, and when. */
export interface Caller {
  readonly tenant: string
  readonly owner: string
  readonly now: number
}

const mostCollisions = 16

const canStartAfresh = (error: unknown) =>
  Effect.map(
    Effect.context<never>(),
    ({ mapUnsafe }) =>
      isSqlError(error) && error.reason._tag === "SerializationError" && ![...mapUnsafe.values()].some(isSqlTransaction)
  )

/**
 * Runs one statement or one transaction. Where the database's default is above READ COMMITTED, a lone statement can
 * collide with another, and is tried again. Inside a caller's transaction, only the caller can start afresh, and
 * each statement leaves the role that row security has set there: it has no rights on the store's tables.
 */
export const standalone = <A, E>(query: Effect.Effect<A, E>): Effect.Effect<A, Exclude<E, SqlError> | StoreError> =>
  RowSecurity.withLoginRole(query).pipe(
    Effect.retry({ while: canStartAfresh, times: mostCollisions }),
    Effect.mapError((error) => (isSqlError(error) ? queryFailed(error) : (error as Exclude<E, SqlError>)))
  )

/** Runs queries for the current principal. Those that write more than once need a `transaction`. */
export const scoped = <A, E>(operation: (caller: Caller) => Effect.Effect<A, E>): Scoped<A, Exclude<E, SqlError>> =>
  Effect.flatMap(currentOwner, ({ tenantId, id }) =>
    standalone(
      Effect.flatMap(Clock.currentTimeMillis, (now) => operation({ tenant: toText(tenantId), owner: toText(id), now }))
    )
  )

/** The condition for the caller's own row with this id. */
export const own = (sql: SqlClient, { tenant, owner }: Caller, id: string): Fragment =>
  sql`id = ${toText(id)} and tenant_id = ${tenant} and owner_id = ${owner}`

/** A transaction in which a statement sees all that the locks before it waited for, whatever the database's default. */
export const transaction =
  (sql: SqlClient) =>
  <A, E>(effect: Effect.Effect<A, E>): Effect.Effect<A, E | SqlError> =>
    Effect.provideService(sql.withTransaction(effect), BeginTransaction, "begin isolation level read committed")

export const isInTransaction = (sql: SqlClient): Effect.Effect<boolean> =>
  Effect.map(Effect.serviceOption(sql.transactionService), Option.isSome)

/** How many rows there are in `from`, which may end in a condition. */
export const count = (sql: SqlClient, from: Fragment): Effect.Effect<number, SqlError> =>
  Effect.map(sql<{ total: number }>`select count(*)::float8 as total from ${from}`, ([row]) => row!.total)

/**
 * Inserts rows, which all have the same columns, if `condition` holds. `parent` is a column that they all take from
 * the one row of a table. A lone row is sent as parameters, which is less work, and several as one JSON text.
 */
export const insertIf = (
  sql: SqlClient,
  table: string,
  rows: ReadonlyArray<object>,
  condition: Fragment,
  parent?: { readonly column: string; readonly from: string }
): Fragment => {
  const columns = Object.keys(rows[0]!).join(", ")
  const values =
    rows.length === 1
      ? sql.csv(Object.values(rows[0]!).map((value) => fragment([parameter(value)])))
      : sql`${sql.literal(columns)} from json_populate_recordset(null::${sql(table)}, ${JSON.stringify(rows)}::text::json)`
  const [column, value] = parent ? [`${parent.column}, `, `(select ${parent.column} from ${parent.from}), `] : ["", ""]
  return sql`insert into ${sql(table)} (${sql.literal(column + columns)}) select ${sql.literal(value)}${values} where ${condition}`
}

/** The row that a lookup found. */
export const found = <Row>(
  what: string,
  lookup: Effect.Effect<ReadonlyArray<Row>, SqlError>
): Effect.Effect<Row, NotFound | SqlError> =>
  Effect.flatMap(lookup, ([row]) =>
    row ? Effect.succeed(row) : Effect.fail(new NotFound({ message: `There is no such ${what}.` }))
  )

/** Pages rows in one fixed order. */
export const page = <Row extends object, A>(
  sql: SqlClient,
  { columns, decodeAll }: Reader<Row, A>,
  from: Fragment,
  order: Fragment
): PageSource<A, StoreError> => ({
  count: standalone(count(sql, from)),
  slice: ({ offset, limit }) =>
    Effect.flatMap(
      standalone(sql<Row>`select ${columns} from ${from} order by ${order} limit ${limit} offset ${offset}`),
      decodeAll
    )
})

/** Deletes a few rows that are past keeping, and waits for none. It runs beside each insert, so none pile up. */
export const sweep = (sql: SqlClient, table: string, isPast: Fragment): Fragment => sql`
  delete from ${sql(table)} where key = any (array(
    select key from ${sql(table)} where ${isPast} order by expires_at limit 16 for update skip locked))`

import { DateTime, Effect } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import * as DataSet from "./DataSet.ts"
import * as Flights from "./Flights.ts"
import * as Sample from "./Sample.ts"
import { statements } from "./Tables.ts"

const create = Effect.fnUntraced(function* (folder: string | undefined) {
  const sql = yield* SqlClient
  yield* Effect.logInfo(`Importing ${folder ?? "the sample data"}.`)
  const data = folder === undefined ? Sample.dataSet(yield* DateTime.now) : yield* DataSet.read(folder)
  for (const statement of statements) yield* sql.unsafe(statement).unprepared
  yield* sql`insert into airline_data values (${folder === undefined})`
  yield* DataSet.insert(data)
  // The embedded store gathers no statistics by itself.
  yield* sql`analyze flights, departures, fares, users, payment_methods, reservations, legs, passengers, payments`
})

const reopen = Effect.fnUntraced(function* (folder: string | undefined) {
  const sql = yield* SqlClient
  if (folder !== undefined) yield* Effect.logWarning(`The database is not empty, so ${folder} is not imported.`)
  // The sample's timetable rolls forward, so that there is always a flight to book.
  const [isSample] = yield* sql`select 1 from airline_data where is_sample`
  if (isSample) yield* Flights.insert(Sample.timetables(yield* DateTime.now))
})

/**
 * Gives an empty database its tables and the data in `folder`, or else the sample. It is one transaction under a lock:
 * a second process waits and finds the work done, and an import that fails leaves nothing behind.
 */
export const prepare = (folder?: string): Effect.Effect<void, DataSet.DataError, SqlClient> =>
  SqlClient.use((sql) =>
    Effect.gen(function* () {
      yield* sql`select 1 from pg_advisory_xact_lock(hashtext('airline_data'))`
      const [exists] =
        yield* sql`select 1 from pg_tables where (schemaname, tablename) = (current_schema, 'airline_data')`
      yield* exists ? reopen(folder) : create(folder)
    }).pipe(sql.withTransaction)
  ).pipe(
    Effect.catchTag(
      "SqlError",
      ({ reason }) =>
        new DataSet.DataError({
          message: `The airline's tables could not be set up: ${reason.cause ?? reason.message}\nIt needs a database of its own, and data whose reservations name users and flights that exist.`
        })
    )
  )

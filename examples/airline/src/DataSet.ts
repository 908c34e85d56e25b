import { readFile } from "node:fs/promises"
import { join } from "node:path"
import { Effect, Schema } from "effect"
import * as Flights from "./Flights.ts"
import { Reservation, User } from "./Records.ts"
import * as Reservations from "./Reservations.ts"
import { insertRows } from "./Rows.ts"
import * as Users from "./Users.ts"

/** Everything that the airline knows, by id. An airport's value is its city. */
export interface DataSet {
  readonly airports: Readonly<Record<string, string>>
  readonly flights: Readonly<Record<string, Flights.Timetable>>
  readonly users: Readonly<Record<string, User>>
  readonly reservations: Readonly<Record<string, Reservation>>
}

export class DataError extends Schema.TaggedError<DataError>()("DataError", { message: Schema.String }) {}

const readRecords = <A>(file: string, record: Schema.Codec<A, unknown>) =>
  Effect.tryPromise({ try: () => readFile(file, "utf8"), catch: String }).pipe(
    Effect.flatMap(Schema.decodeEffect(Schema.fromJsonString(Schema.Record(Schema.String, record)))),
    Effect.mapError(
      (cause) =>
        new DataError({
          message: `${file} could not be read: ${cause}\nAIRLINE_DATA must be a folder with airports.json, flights.json, users.json and reservations.json, in tau-bench's format.`
        })
    )
  )

export const read = (folder: string): Effect.Effect<DataSet, DataError> =>
  Effect.all({
    airports: readRecords(join(folder, "airports.json"), Schema.String),
    flights: readRecords(join(folder, "flights.json"), Flights.Timetable),
    users: readRecords(join(folder, "users.json"), User),
    reservations: readRecords(join(folder, "reservations.json"), Reservation)
  })

export const insert = Effect.fnUntraced(function* ({ airports, flights, users, reservations }: DataSet) {
  // A user's list of reservations is not stored, so the rows go in in its order.
  const places = new Map(Object.values(users).flatMap((user) => user.reservations.map((id, place) => [id, place])))
  const placeOf = ({ reservation_id }: Reservation) => places.get(reservation_id) ?? places.size
  yield* insertRows(
    "airports",
    Object.entries(airports).map(([code, city]) => ({ code, city }))
  )
  yield* Flights.insert(Object.values(flights))
  yield* Users.insert(users)
  yield* Reservations.insert(Object.values(reservations).sort((a, b) => placeOf(a) - placeOf(b)))
})

import { Effect, Schema, Struct } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Paging } from "effect-spec-agents"
import { type Airport, Cabin, type Connection, type DatedOffer, Flight, PerCabin } from "./Records.ts"
import { insertRows } from "./Rows.ts"

export interface Search {
  readonly origin: string
  readonly destination: string
  readonly date: string
}

export const airports = SqlClient.useSync((sql) =>
  Paging.fromSql(sql<Airport>`select * from airports`, { key: "code" })
)

export const direct = ({ origin, destination, date }: Search) =>
  SqlClient.useSync((sql) =>
    Paging.fromSql(sql<DatedOffer>`select * from offers`, {
      key: "flight_number",
      filters: { origin, destination, date }
    })
  )

export const oneStop = ({ origin, destination, date }: Search) =>
  SqlClient.useSync((sql) =>
    Paging.fromSql(
      sql<Connection>`
        select a.flight_number as first, b.flight_number as second, json_build_array(a, b) as legs
        from offers a join offers b on b.origin = a.destination
        where a.origin = ${origin} and b.destination = ${destination} and a.date = ${date}
          and b.date = a.date + (a.scheduled_arrival_time_est like '%+1')::integer
          and b.scheduled_departure_time_est::time >= split_part(a.scheduled_arrival_time_est, '+', 1)::time`,
      { key: ["first", "second"] }
    )
  )

export const findOffer = Effect.fnUntraced(function* (flightNumber: string, date: string) {
  const sql = yield* SqlClient
  const [offer] = yield* sql<DatedOffer>`select * from offers where flight_number = ${flightNumber} and date = ${date}`
  return offer
})

/** A flight with every day that it is planned for, as a data set holds it. */
export const Timetable = Schema.Struct({
  ...Flight.fields,
  dates: Schema.Record(
    Schema.String,
    Schema.Union([
      Schema.Struct({ status: Schema.Literal("available"), available_seats: PerCabin, prices: PerCabin }),
      Schema.Struct({ status: Schema.Literals(["on time", "delayed", "flying", "landed", "cancelled"]) })
    ])
  )
})
export type Timetable = typeof Timetable.Type

/** Adds the flights and days that the database lacks. */
export const insert = Effect.fnUntraced(function* (timetables: ReadonlyArray<Timetable>) {
  const days = timetables.flatMap(({ flight_number, dates }) =>
    Object.entries(dates).map(([date, day]) => ({ key: { flight_number, date }, day }))
  )
  const tables = {
    flights: timetables.map((timetable) => Struct.omit(timetable, ["dates"])),
    departures: days.map(({ key, day }) => ({ ...key, status: day.status })),
    fares: days.flatMap(({ key, day }) =>
      day.status === "available"
        ? Cabin.literals.map((cabin) => ({
            ...key,
            cabin,
            seats: day.available_seats[cabin],
            price: day.prices[cabin]
          }))
        : []
    )
  }
  for (const [table, rows] of Object.entries(tables)) yield* insertRows(table, rows, { skipExisting: true })
})

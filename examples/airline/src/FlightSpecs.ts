import { Schema, SchemaTransformation } from "effect"
import { Permission, SelectorSpec } from "effect-spec-agents"
import * as Flights from "./Flights.ts"
import { Airport, Connection, Day, Offer } from "./Records.ts"

export const AirportCode = Schema.String.annotate({ description: "An airport's three-letter code." }).pipe(
  Schema.decode(SchemaTransformation.trim()),
  Schema.decode(SchemaTransformation.toUpperCase())
)

const search = { origin: AirportCode, destination: AirportCode, date: Day }

export class ListAllAirports extends SelectorSpec<ListAllAirports>()("list_all_airports", {
  kind: "list",
  description: "The airports that the airline serves, with their cities.",
  presenter: Airport
})
  .selector(() => Flights.airports)
  .permissions(Permission.SignedIn) {}

export class SearchDirectFlight extends SelectorSpec<SearchDirectFlight>()("search_direct_flight", {
  kind: "list",
  description: "The direct flights that can be booked on a day, with seats and fares by cabin.",
  reads: search,
  presenter: Offer
})
  .selector(Flights.direct)
  .permissions(Permission.SignedIn) {}

export class SearchOnestopFlight extends SelectorSpec<SearchOnestopFlight>()("search_onestop_flight", {
  kind: "list",
  description: "The journeys with one stop that start on a day. Each leg has its own date, seats and fares.",
  reads: search,
  presenter: Connection
})
  .selector(Flights.oneStop)
  .permissions(Permission.SignedIn) {}

import { Config, DateTime, Effect, Layer, Option, Schema } from "effect"
import { SpecRegistry } from "effect-spec-agents"
import { Agent, BudgetGate, SpecCapability } from "effect-spec-agents/agent"
import { serverArgumentsFor } from "./Access.ts"
import { GetUserDetails, SendCertificate, TransferToHumanAgents } from "./CustomerSpecs.ts"
import * as Database from "./Database.ts"
import { ListAllAirports, SearchDirectFlight, SearchOnestopFlight } from "./FlightSpecs.ts"
import { Calculate, Think } from "./PlainTools.ts"
import {
  BookReservation,
  CancelReservation,
  GetReservationDetails,
  UpdateReservationBaggages,
  UpdateReservationFlights,
  UpdateReservationPassengers
} from "./ReservationSpecs.ts"

/** Every operation of the airline. Each surface serves these. */
export const specs = SpecRegistry.make(
  GetUserDetails,
  GetReservationDetails,
  ListAllAirports,
  SearchDirectFlight,
  SearchOnestopFlight,
  BookReservation,
  UpdateReservationFlights,
  UpdateReservationBaggages,
  UpdateReservationPassengers,
  CancelReservation,
  SendCertificate,
  TransferToHumanAgents
)

/** The desk under these instructions. */
export const deskWith = (systemPrompt: string | Effect.Effect<string>) =>
  Agent.make("desk", {
    systemPrompt,
    fallback: Config.String("FALLBACK_MODEL").pipe(Config.withDefault("")),
    tools: [Calculate, Think],
    capabilities: [SpecCapability.make(specs, { toolServerArguments: ({ deps }) => serverArgumentsFor(deps.user) })]
  })

export const Desk = deskWith(
  Effect.map(DateTime.now, (now) =>
    [
      `You work at an airline's service desk. Today is ${DateTime.formatIsoDate(now)}.`,
      "Look up profiles, reservations and flights before you speak of them, and never make up an id or a price.",
      "Say what a booking or change costs. A person approves each one before it takes effect.",
      "Offer a certificate only to make up for a cancelled or delayed flight.",
      "If the tools cannot do what is asked, transfer to a human agent."
    ].join("\n")
  )
)

/** The specs, ready once the database holds the data in `folder`, or else the sample. It needs a `Store` Layer. */
export const layer = (folder?: string) => Layer.provide(specs.layer, Layer.effectDiscard(Database.prepare(folder)))

const environment = Config.all({
  folder: Config.option(Config.String("AIRLINE_DATA")),
  tokens: Config.option(Config.schema(Schema.Int.check(Schema.isGreaterThanOrEqualTo(0)), "AIRLINE_DAILY_TOKENS"))
})

const dailyBudget = (tokens: number) => BudgetGate.make({ name: "daily", tokens, per: "principal", period: "day" })

/** As `layer`, with the folder that `AIRLINE_DATA` names and the budget that `AIRLINE_DAILY_TOKENS` sets. */
export const layerConfig = Layer.unwrap(
  Effect.map(environment, ({ folder, tokens }) =>
    Layer.merge(layer(Option.getOrUndefined(folder)), BudgetGate.layer(...Option.toArray(tokens).map(dailyBudget)))
  )
)

import { DateTime, Option, Schema } from "effect"
import { FieldMarking } from "effect-spec-agents"

// These schemas are the specs' presenters too, so a field that is not named here never leaves.

const isOnTheCalendar = (day: string) =>
  !day.startsWith("0000") && Option.exists(DateTime.make(day), (parsed) => DateTime.formatIsoDate(parsed) === day)

export const Day = Schema.String.annotate({ description: "A date, as YYYY-MM-DD." }).check(
  Schema.makeFilter(
    (day) => (/^\d{4}-\d\d-\d\d$/.test(day) && isOnTheCalendar(day)) || "Expected a real date, as YYYY-MM-DD."
  )
)

export const Dollars = Schema.Int.annotate({ description: "Whole dollars." }).check(
  Schema.isBetween({ minimum: 0, maximum: 1_000_000 })
)

export const Cabin = Schema.Literals(["basic_economy", "economy", "business"])
export type Cabin = typeof Cabin.Type

export const Passenger = Schema.Struct({ first_name: Schema.String, last_name: Schema.String, dob: Day })
export type Passenger = typeof Passenger.Type

const PaymentId = FieldMarking.handle(Schema.String)

export const Certificate = Schema.Struct({ source: Schema.Literal("certificate"), amount: Schema.Int, id: PaymentId })

export const PaymentMethod = Schema.Union([
  Schema.Struct({
    source: Schema.Literal("credit_card"),
    brand: Schema.String,
    last_four: Schema.String,
    id: PaymentId
  }),
  Schema.Struct({ source: Schema.Literal("gift_card"), amount: Schema.Int, id: PaymentId }),
  Certificate
])
export type PaymentMethod = typeof PaymentMethod.Type

/** A charge, or a refund if the amount is negative. */
export const Payment = Schema.Struct({ payment_id: Schema.String, amount: Schema.Int })
export type Payment = typeof Payment.Type

export const User = Schema.Struct({
  name: Schema.Struct({ first_name: Schema.String, last_name: Schema.String }),
  address: FieldMarking.hidden(
    Schema.Struct({
      address1: Schema.String,
      address2: Schema.optionalKey(Schema.String),
      city: Schema.String,
      country: Schema.String,
      state: Schema.String,
      zip: Schema.String
    })
  ),
  email: FieldMarking.hidden(Schema.String),
  dob: Day,
  payment_methods: Schema.Record(Schema.String, PaymentMethod),
  saved_passengers: Schema.Array(Passenger),
  membership: Schema.String,
  reservations: Schema.Array(Schema.String)
})
export type User = typeof User.Type

/** One flight of a reservation, with what each passenger paid for it. */
export const Leg = Schema.Struct({
  origin: Schema.String,
  destination: Schema.String,
  flight_number: Schema.String,
  date: Day,
  price: Schema.Int
})
export type Leg = typeof Leg.Type

export const Reservation = Schema.Struct({
  reservation_id: FieldMarking.handle(Schema.String),
  user_id: Schema.String,
  origin: Schema.String,
  destination: Schema.String,
  flight_type: Schema.Literals(["one_way", "round_trip"]),
  cabin: Cabin,
  flights: Schema.Array(Leg),
  passengers: Schema.Array(Passenger),
  payment_history: Schema.Array(Payment),
  created_at: Schema.String,
  total_baggages: Schema.Int,
  nonfree_baggages: Schema.Int,
  insurance: Schema.Literals(["yes", "no"]),
  status: Schema.optionalKey(Schema.Literal("cancelled"))
})
export type Reservation = typeof Reservation.Type

export const Airport = Schema.Struct({ code: Schema.String, city: Schema.String })
export type Airport = typeof Airport.Type

export const Flight = Schema.Struct({
  flight_number: Schema.String,
  origin: Schema.String,
  destination: Schema.String,
  scheduled_departure_time_est: Schema.String,
  scheduled_arrival_time_est: Schema.String.annotate({ description: "It ends in +1 if that is on the next day." })
})

export const PerCabin = Schema.Record(Cabin, Schema.Int)

/** A flight on a day when it can be booked. */
export const Offer = Schema.Struct({
  ...Flight.fields,
  status: Schema.Literal("available"),
  available_seats: PerCabin,
  prices: PerCabin
})

export const DatedOffer = Schema.Struct({ ...Offer.fields, date: Day })
export type DatedOffer = typeof DatedOffer.Type

export const Connection = Schema.Struct({ legs: Schema.Array(DatedOffer) })
export type Connection = typeof Connection.Type

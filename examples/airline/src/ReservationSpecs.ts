import { Effect, Schema } from "effect"
import { SelectorSpec, ServiceSpec, ServiceValidationError } from "effect-spec-agents"
import { IsOwnerOrStaff, IsUserOrStaff } from "./Access.ts"
import { AirportCode } from "./FlightSpecs.ts"
import { bagPrice, insurancePrice, quoteBagChange, quoteBooking, quoteFlightChange } from "./Pricing.ts"
import { Cabin, Day, Dollars, Passenger, Reservation } from "./Records.ts"
import {
  AlreadyCancelled,
  CertificateNotAllowed,
  FlightUnavailable,
  InsufficientBalance,
  NotEnoughSeats,
  PaymentMethodNotFound,
  PaymentMismatch
} from "./Refusals.ts"
import * as Reservations from "./Reservations.ts"
import * as Users from "./Users.ts"

// Each write locks its rows in `instance` and refuses in `validate`. Both come before the approval gate, so nobody is
// asked about a call that would be refused. All of it runs again, in one transaction, once the call is approved.

const Ignored = Schema.optionalKey(Schema.String.annotate({ description: "Ignored." }))
const Legs = Schema.Array(
  Schema.Struct({ flight_number: Schema.String, date: Day, origin: Ignored, destination: Ignored })
).check(Schema.isMinLength(1))
const Passengers = Schema.Array(Passenger).check(Schema.isMinLength(1))
const Bags = Schema.Int.check(Schema.isBetween({ minimum: 0, maximum: 1000 }))
const bags = {
  total_baggages: Bags.annotate({ description: "All checked bags." }),
  nonfree_baggages: Bags.annotate({ description: `How many of them are paid for, at $${bagPrice} each.` })
}
const payment_id = Schema.String.annotate({ description: "A credit card or gift card of the reservation's owner." })

const refuseIfCancelled = ({ instance }: { readonly instance: Reservation }) =>
  instance.status === "cancelled"
    ? new AlreadyCancelled({ message: `Reservation ${instance.reservation_id} is cancelled. Make a new booking.` })
    : undefined

export class GetReservationDetails extends SelectorSpec<GetReservationDetails>()("get_reservation_details", {
  kind: "one",
  description: "A reservation, with its flights, passengers, bags and payments.",
  reads: { reservation_id: Schema.String },
  presenter: Reservation
})
  .selector(({ reservation_id }) => Reservations.find(reservation_id))
  .permissions(IsOwnerOrStaff) {}

export class BookReservation extends ServiceSpec<BookReservation>()("book_reservation", {
  description: `Book a trip. The payments must add up to the fares of all passengers, plus $${insurancePrice} a passenger for insurance, plus the paid bags. A certificate is used up whole.`,
  summary: "Book a trip",
  reads: {
    user_id: Schema.String,
    origin: AirportCode,
    destination: AirportCode,
    flight_type: Reservation.fields.flight_type,
    cabin: Cabin,
    flights: Legs,
    passengers: Passengers,
    payment_methods: Schema.Array(Schema.Struct({ payment_id: Schema.String, amount: Dollars })),
    ...bags,
    insurance: Reservation.fields.insurance
  },
  presenter: Reservation,
  errors: [FlightUnavailable, NotEnoughSeats, PaymentMethodNotFound, InsufficientBalance, PaymentMismatch]
})
  .instance(({ user_id }) => Users.lockWallet(user_id))
  .permissions(IsUserOrStaff)
  .subject("user", ({ args }) => args.user_id)
  .subject("reservation", { created: (reservation) => reservation.reservation_id })
  .validate(({ instance: wallet, args }) => quoteBooking(wallet, args))
  .service(
    Effect.fnUntraced(function* ({ instance: wallet, args }) {
      const { payment_methods, ...trip } = args
      const flights = yield* quoteBooking(wallet, args)
      return yield* Reservations.create({ ...trip, flights, payment_history: payment_methods })
    }),
    Reservations.find
  ) {}

export class UpdateReservationFlights extends ServiceSpec<UpdateReservationFlights>()("update_reservation_flights", {
  description: "Change a reservation's flights or cabin. The difference in fares is charged or refunded.",
  summary: "Change flights",
  reads: {
    reservation_id: Schema.String,
    cabin: Cabin,
    flights: Legs.annotate({ description: "The whole new itinerary, with the legs that stay as they are." }),
    payment_id
  },
  presenter: Reservation,
  errors: [
    AlreadyCancelled,
    FlightUnavailable,
    NotEnoughSeats,
    PaymentMethodNotFound,
    CertificateNotAllowed,
    InsufficientBalance
  ]
})
  .instance(({ reservation_id }) => Reservations.lockWithWallet(reservation_id))
  .permissions(IsOwnerOrStaff)
  .subject("reservation", ({ instance }) => instance.reservation_id)
  .validate(refuseIfCancelled)
  .validate(({ instance, args }) => quoteFlightChange(instance, args))
  .service(
    Effect.fnUntraced(function* ({ instance, args }) {
      const { legs, payment } = yield* quoteFlightChange(instance, args)
      yield* Reservations.setLegs(args.reservation_id, legs)
      yield* Reservations.update(args.reservation_id, { cabin: args.cabin })
      yield* Reservations.settle(instance, payment)
      return args.reservation_id
    }),
    Reservations.find
  ) {}

export class UpdateReservationBaggages extends ServiceSpec<UpdateReservationBaggages>()("update_reservation_baggages", {
  description: "Set a reservation's checked bags. Each added paid bag is charged; none is refunded.",
  summary: "Change bags",
  reads: { reservation_id: Schema.String, ...bags, payment_id },
  presenter: Reservation,
  errors: [AlreadyCancelled, PaymentMethodNotFound, CertificateNotAllowed, InsufficientBalance]
})
  .instance(({ reservation_id }) => Reservations.lockWithWallet(reservation_id))
  .permissions(IsOwnerOrStaff)
  .subject("reservation", ({ instance }) => instance.reservation_id)
  .validate(refuseIfCancelled)
  .validate(({ instance, args }) => quoteBagChange(instance, args))
  .service(
    Effect.fnUntraced(function* ({ instance, args }) {
      const { reservation_id, total_baggages, nonfree_baggages } = args
      yield* Reservations.settle(instance, yield* quoteBagChange(instance, args))
      yield* Reservations.update(reservation_id, { total_baggages, nonfree_baggages })
      return reservation_id
    }),
    Reservations.find
  ) {}

export class UpdateReservationPassengers extends ServiceSpec<UpdateReservationPassengers>()(
  "update_reservation_passengers",
  {
    description: "Replace a reservation's passengers. Their number cannot change.",
    summary: "Change passengers",
    reads: { reservation_id: Schema.String, passengers: Passengers },
    presenter: Reservation,
    errors: [AlreadyCancelled]
  }
)
  .instance(({ reservation_id }) => Reservations.lock(reservation_id))
  .permissions(IsOwnerOrStaff)
  .subject("reservation", ({ instance }) => instance.reservation_id)
  .validate(refuseIfCancelled)
  .validate(({ instance: { passengers }, args }) =>
    args.passengers.length === passengers.length
      ? undefined
      : ServiceValidationError.at(["passengers"], `Expected as many as the reservation has: ${passengers.length}.`)
  )
  .service(
    ({ args }) => Effect.as(Reservations.setPassengers(args.reservation_id, args.passengers), args.reservation_id),
    Reservations.find
  ) {}

export class CancelReservation extends ServiceSpec<CancelReservation>()("cancel_reservation", {
  description: "Cancel a whole reservation, and record a refund of each of its payments.",
  summary: "Cancel a reservation",
  reads: { reservation_id: Schema.String },
  presenter: Reservation,
  errors: [AlreadyCancelled]
})
  .instance(({ reservation_id }) => Reservations.lock(reservation_id))
  .permissions(IsOwnerOrStaff)
  .subject("reservation", ({ instance }) => instance.reservation_id)
  .validate(refuseIfCancelled)
  .service(({ instance }) => Effect.as(Reservations.cancel(instance), instance.reservation_id), Reservations.find) {}

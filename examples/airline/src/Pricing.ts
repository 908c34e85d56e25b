import { Effect, Number } from "effect"
import * as Flights from "./Flights.ts"
import type { Cabin, Leg, Payment, PaymentMethod, Reservation } from "./Records.ts"
import {
  CertificateNotAllowed,
  FlightUnavailable,
  InsufficientBalance,
  NotEnoughSeats,
  PaymentMethodNotFound,
  PaymentMismatch
} from "./Refusals.ts"
import type { Wallet } from "./Users.ts"

// A quote prices a call or refuses it, and writes nothing. A spec asks for one to validate, and again to act on it.

export const insurancePrice = 30
export const bagPrice = 50

interface Itinerary {
  readonly cabin: Cabin
  readonly flights: ReadonlyArray<Pick<Leg, "flight_number" | "date">>
}

const faresOf = (legs: ReadonlyArray<Leg>) => Number.sumAll(legs.map((leg) => leg.price))

const priceLegs = ({ cabin, flights }: Itinerary, seats: number, held: ReadonlyArray<Leg> = []) =>
  Effect.forEach(
    flights,
    Effect.fnUntraced(function* ({ flight_number, date }) {
      const kept = held.find((leg) => leg.flight_number === flight_number && leg.date === date)
      if (kept) return { flight_number, date, origin: kept.origin, destination: kept.destination, price: kept.price }
      const offer = yield* Flights.findOffer(flight_number, date)
      if (!offer) {
        return yield* new FlightUnavailable({
          message: `Flight ${flight_number} is not available on ${date}. Search for one that is.`
        })
      }
      if (offer.available_seats[cabin] < seats) {
        return yield* new NotEnoughSeats({
          message: `Flight ${flight_number} on ${date} has ${offer.available_seats[cabin]} ${cabin} seats left, and the party needs ${seats}. Choose another flight or cabin.`
        })
      }
      return { flight_number, date, origin: offer.origin, destination: offer.destination, price: offer.prices[cabin] }
    })
  )

const methodIn = (wallet: Wallet, id: string): Effect.Effect<PaymentMethod, PaymentMethodNotFound> => {
  const method = wallet.get(id)
  return method
    ? Effect.succeed(method)
    : new PaymentMethodNotFound({ message: `The customer has no payment method ${id}. Use one from their profile.` })
}

const requireCover = (method: PaymentMethod, amount: number): Effect.Effect<void, InsufficientBalance> =>
  method.source === "credit_card" || method.amount >= amount
    ? Effect.void
    : new InsufficientBalance({
        message: `${method.id} holds $${method.amount}, which does not cover $${amount}. Use another payment method.`
      })

/** The priced legs of a booking whose payments are good and add up. */
export const quoteBooking = Effect.fnUntraced(function* (
  wallet: Wallet,
  booking: Itinerary &
    Pick<Reservation, "passengers" | "insurance" | "nonfree_baggages"> & {
      readonly payment_methods: ReadonlyArray<Payment>
    }
) {
  const party = booking.passengers.length
  const legs = yield* priceLegs(booking, party)
  const perPassenger = faresOf(legs) + (booking.insurance === "yes" ? insurancePrice : 0)
  const cost = perPassenger * party + bagPrice * booking.nonfree_baggages

  // Each payment sees what the ones before it left, so naming a card twice does not double its balance.
  const left = new Map(wallet)
  for (const { payment_id, amount } of booking.payment_methods) {
    const method = yield* methodIn(left, payment_id)
    yield* requireCover(method, amount)
    if (method.source === "gift_card") left.set(payment_id, { ...method, amount: method.amount - amount })
    if (method.source === "certificate") left.delete(payment_id)
  }
  const paid = Number.sumAll(booking.payment_methods.map((payment) => payment.amount))
  if (paid !== cost) {
    return yield* new PaymentMismatch({
      message: `The booking costs $${cost}, but the payments add up to $${paid}. Make them add up to the cost.`
    })
  }
  return legs
})

type Changeable = Reservation & { readonly wallet: Wallet }

const payForChange = Effect.fnUntraced(function* (wallet: Wallet, payment: Payment) {
  const method = yield* methodIn(wallet, payment.payment_id)
  if (method.source === "certificate") {
    return yield* new CertificateNotAllowed({
      message: "A certificate cannot pay for a change. Use a credit card or a gift card."
    })
  }
  yield* requireCover(method, payment.amount)
  return payment
})

/** The new legs, and the payment for the difference in fares. */
export const quoteFlightChange = Effect.fnUntraced(function* (
  { cabin, flights, passengers, wallet }: Changeable,
  change: Itinerary & { readonly payment_id: string }
) {
  const legs = yield* priceLegs(change, passengers.length, change.cabin === cabin ? flights : [])
  const amount = (faresOf(legs) - faresOf(flights)) * passengers.length
  return { legs, payment: yield* payForChange(wallet, { payment_id: change.payment_id, amount }) }
})

/** The payment for added bags. Bags that are taken off are not refunded. */
export const quoteBagChange = (
  { nonfree_baggages, wallet }: Changeable,
  change: { readonly nonfree_baggages: number; readonly payment_id: string }
) =>
  payForChange(wallet, {
    payment_id: change.payment_id,
    amount: bagPrice * Math.max(0, change.nonfree_baggages - nonfree_baggages)
  })

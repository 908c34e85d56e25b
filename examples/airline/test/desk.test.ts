import { describe, expect, layer } from "@effect/vitest"
import { Effect } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Principal } from "effect-spec-agents"
import { layerAnonymous, toolCallingModel } from "effect-spec-agents/testing"
import { databases, postgres } from "../../../packages/store/test/databases.ts"
import { Desk } from "../src/Airline.ts"
import { GetUserDetails, SendCertificate } from "../src/CustomerSpecs.ts"
import { ListAllAirports, SearchDirectFlight, SearchOnestopFlight } from "../src/FlightSpecs.ts"
import {
  BookReservation,
  CancelReservation,
  GetReservationDetails,
  UpdateReservationBaggages,
  UpdateReservationFlights,
  UpdateReservationPassengers
} from "../src/ReservationSpecs.ts"
import {
  airlineOn,
  balances,
  booking,
  customer,
  day,
  leg,
  newCustomer,
  outcome,
  passenger,
  pay,
  staff
} from "./fixtures.ts"

const changesOf = (reservation_id: string, payment_id = "credit_card_1") =>
  Effect.all([
    outcome(UpdateReservationFlights, { reservation_id, cabin: "economy", flights: [leg("NONE")], payment_id }),
    outcome(UpdateReservationBaggages, { reservation_id, total_baggages: 1, nonfree_baggages: 1, payment_id }),
    outcome(UpdateReservationPassengers, { reservation_id, passengers: [passenger, passenger] }),
    outcome(CancelReservation, { reservation_id })
  ])

/** Runs the desk with a scripted model that makes one call, and then repeats its result. */
const ask = (name: string, args: object) => {
  const model = toolCallingModel({ name, arguments: args })
  return Effect.map(Effect.provide(Desk.handle("Go."), model.layer), (run) => ({ run, model }))
}

for (const database of databases) {
  layer(airlineOn(database), { excludeTestServices: true, timeout: "2 minutes" })(`On ${database.name}`, (it) => {
    describe("searches", () => {
      it.effect("list a day's flights by number, whatever the letter case of the airports", () =>
        Effect.gen(function* () {
          const { items } = yield* SearchDirectFlight.dispatch({ origin: "bos", destination: " ORD", date: day(3) })
          expect(items.map((offer) => [offer.flight_number, offer.prices.economy])).toEqual([
            ["EA100", 140],
            ["EA102", 170]
          ])
          expect(yield* outcome(SearchDirectFlight, { origin: "BOS", destination: "ORD", date: "2031-02-30" })).toBe(
            "invalid_arguments"
          )
        }).pipe(staff)
      )

      it.effect("connect only to later flights, and to the next day's after an overnight leg", () =>
        Effect.gen(function* () {
          const journeys = (origin: string, destination: string) =>
            Effect.map(SearchOnestopFlight.dispatch({ origin, destination, date: day(3) }), ({ items }) =>
              items.map(({ legs }) => legs.map(({ flight_number, date }) => ({ flight_number, date })))
            )
          expect(yield* journeys("BOS", "DEN")).toEqual([[leg("EA100", 3), leg("EA200", 3)]])
          expect(yield* journeys("SEA", "BOS")).toEqual([[leg("EA310", 3), leg("EA110", 4)]])
          // EA210 lands at 10:30, just as EA400 leaves.
          expect(yield* journeys("DEN", "SEA")).toEqual([[leg("EA210", 3), leg("EA400", 3)]])
        }).pipe(staff)
      )
    })

    describe("a booking", () => {
      it.effect("costs fares, insurance and bags, debits gift cards and uses certificates up whole", () =>
        Effect.gen(function* () {
          const { user_id, reservation_id } = yield* newCustomer
          // (140 + 120 + 30) * 2 + 50
          const payment_methods = [pay("certificate_1", 200), pay("gift_card_1", 30), pay("credit_card_1", 400)]
          const booked = yield* BookReservation.dispatch({
            ...booking(user_id),
            flights: [leg("EA100"), leg("EA200")],
            passengers: [passenger, passenger],
            insurance: "yes",
            total_baggages: 3,
            nonfree_baggages: 1,
            payment_methods
          })
          expect(booked.flights.map(({ price }) => price)).toEqual([140, 120])
          expect(booked.payment_history).toEqual(payment_methods)
          expect(yield* balances(user_id)).toEqual({ gift_card_1: 70 })
          const user = yield* GetUserDetails.dispatch({ user_id })
          expect(user.reservations).toEqual([reservation_id, booked.reservation_id])
        }).pipe(staff)
      )

      it.effect("is refused for each leg in turn, then each payment in turn, then the sum", () =>
        Effect.gen(function* () {
          const { user_id } = yield* newCustomer
          const book = (change: object) => outcome(BookReservation, { ...booking(user_id), ...change })
          const [foreign, short] = [pay("credit_card_2", 1), pay("gift_card_1", 101)]
          const full = { cabin: "business", passengers: [passenger, passenger, passenger], payment_methods: [foreign] }
          expect(yield* book({ ...full, flights: [leg("EA100", 99), leg("EA100")] })).toBe("flight_unavailable")
          expect(yield* book({ ...full, flights: [leg("EA100"), leg("EA100", 99)] })).toBe("not_enough_seats")
          expect(yield* book({ payment_methods: [foreign, short] })).toBe("payment_method_not_found")
          expect(yield* book({ payment_methods: [short, foreign] })).toBe("insufficient_balance")
          const mismatch = yield* Effect.flip(
            BookReservation.dispatch({ ...booking(user_id), payment_methods: [pay("gift_card_1", 99)] })
          )
          expect(mismatch).toMatchObject({ _tag: "PaymentMismatch", message: expect.stringMatching(/\$140.*\$99/) })
          expect(yield* balances(user_id)).toEqual({ gift_card_1: 100, certificate_1: 250 })
        }).pipe(staff)
      )

      it.effect("cannot stretch a balance by naming it twice or by paying a negative amount", () =>
        Effect.gen(function* () {
          const { user_id } = yield* newCustomer
          const book = (...payment_methods: Array<object>) =>
            outcome(BookReservation, { ...booking(user_id), payment_methods })
          expect(yield* book(pay("gift_card_1", 70), pay("gift_card_1", 70))).toBe("insufficient_balance")
          expect(yield* book(pay("certificate_1", 70), pay("certificate_1", 70))).toBe("payment_method_not_found")
          expect(yield* book(pay("gift_card_1", -60), pay("credit_card_1", 200))).toBe("invalid_arguments")
        }).pipe(staff)
      )
    })

    describe("a change", () => {
      it.effect("keeps a held leg's price unchecked in the same cabin, and checks it in another", () =>
        Effect.gen(function* () {
          const { reservation_id } = yield* newCustomer
          const sql = yield* SqlClient
          yield* sql`update legs set price = 99, date = ${day(-5)} where reservation_id = ${reservation_id}`
          const change = { reservation_id, flights: [leg("EA100", -5), leg("EA200")], payment_id: "credit_card_1" }
          const changed = yield* UpdateReservationFlights.dispatch({ ...change, cabin: "economy" })
          expect(changed.flights.map(({ price }) => price)).toEqual([99, 120])
          expect(changed.payment_history.at(-1)).toEqual(pay("credit_card_1", 120))
          expect(yield* outcome(UpdateReservationFlights, { ...change, cabin: "business" })).toBe("flight_unavailable")
        }).pipe(staff)
      )

      it.effect("refunds a cheaper cabin to a gift card, and records nothing when it costs nothing", () =>
        Effect.gen(function* () {
          const { user_id, reservation_id } = yield* newCustomer
          const change = { reservation_id, cabin: "basic_economy", payment_id: "gift_card_1" } as const
          yield* UpdateReservationFlights.dispatch({ ...change, flights: [leg("EA100")] })
          const moved = yield* UpdateReservationFlights.dispatch({ ...change, flights: [leg("EA100", 11)] })
          expect(moved.cabin).toBe("basic_economy")
          expect(moved.payment_history).toEqual([pay("credit_card_1", 140), pay("gift_card_1", -50)])
          expect((yield* balances(user_id)).gift_card_1).toBe(150)
        }).pipe(staff)
      )

      it.effect("charges added bags to the owner's card, never to a certificate, and refunds none", () =>
        Effect.gen(function* () {
          const { user_id, reservation_id } = yield* newCustomer
          const setBags = (nonfree_baggages: number, payment_id: string) =>
            outcome(UpdateReservationBaggages, { reservation_id, total_baggages: 9, nonfree_baggages, payment_id })
          expect(yield* setBags(9, "credit_card_2")).toBe("payment_method_not_found")
          expect(yield* setBags(9, "certificate_1")).toBe("certificate_not_allowed")
          expect(yield* setBags(3, "gift_card_1")).toBe("insufficient_balance")
          expect([yield* setBags(2, "gift_card_1"), yield* setBags(1, "gift_card_1")]).toEqual(["ok", "ok"])
          expect((yield* balances(user_id)).gift_card_1).toBe(0)
          expect((yield* GetReservationDetails.dispatch({ reservation_id })).nonfree_baggages).toBe(1)
        }).pipe(staff)
      )

      it.effect("replaces the passengers only with as many", () =>
        Effect.gen(function* () {
          const { reservation_id } = yield* newCustomer
          const passengers = [{ ...passenger, last_name: "O'Quinn" }]
          expect(yield* UpdateReservationPassengers.dispatch({ reservation_id, passengers })).toMatchObject({
            passengers
          })
          expect(
            yield* outcome(UpdateReservationPassengers, { reservation_id, passengers: [passenger, passenger] })
          ).toBe("invalid_arguments")
        }).pipe(staff)
      )

      it.effect("is refused as already_cancelled before any other fault, once each payment is reversed", () =>
        Effect.gen(function* () {
          const { reservation_id } = yield* newCustomer
          expect(yield* CancelReservation.dispatch({ reservation_id })).toMatchObject({
            status: "cancelled",
            payment_history: [pay("credit_card_1", 140), pay("credit_card_1", -140)]
          })
          expect(yield* changesOf(reservation_id, "certificate_1")).toEqual(Array(4).fill("already_cancelled"))
        }).pipe(staff)
      )
    })

    describe("access", () => {
      it.effect("stops a customer at another's profile and reservations, and a stranger everywhere", () =>
        Effect.gen(function* () {
          const { user_id, reservation_id, asOwner } = yield* newCustomer
          const reads = Effect.all([
            outcome(GetUserDetails, { user_id }),
            outcome(GetReservationDetails, { reservation_id })
          ])
          expect([...(yield* asOwner(reads)), ...(yield* staff(reads))]).toEqual(Array(4).fill("ok"))
          const byOther = yield* Effect.all([
            reads,
            changesOf(reservation_id),
            outcome(BookReservation, booking(user_id)),
            outcome(SendCertificate, { user_id, amount: 5 }),
            outcome(GetUserDetails, { user_id: "nobody" })
          ]).pipe(customer("theo_marsh"))
          expect(byOther.flat()).toEqual(Array(9).fill("not_permitted"))
          expect(yield* Effect.provide(outcome(ListAllAirports, {}), layerAnonymous)).toBe("unauthenticated")
        })
      )

      it.effect("binds a customer's user_id whatever the model sends, and offers it to staff alone", () =>
        Effect.gen(function* () {
          const { reservation_id, asOwner } = yield* newCustomer
          const lookUp = () => ask("get_user_details", { user_id: "theo_marsh" })
          const [own, byStaff] = [yield* asOwner(lookUp()), yield* staff(lookUp())]
          expect(JSON.parse(own.run.text).reservations).toEqual([reservation_id])
          expect(JSON.stringify(own.model.requests[0]!.tools)).not.toContain("user_id")
          expect(JSON.parse(byStaff.run.text).reservations).toEqual(["TM7730"])
          expect(JSON.stringify(byStaff.model.requests[0]!.tools)).toContain("user_id")
        })
      )

      it.effect("hides address and email from the model, and not from the app", () =>
        Effect.gen(function* () {
          const { user_id, asOwner } = yield* newCustomer
          const { email, address, ...rest } = yield* asOwner(GetUserDetails.dispatch({ user_id }))
          expect([email, address.zip]).toEqual(["nora.quinn@example.com", "02110"])
          expect(JSON.parse((yield* asOwner(ask("get_user_details", {}))).run.text)).toEqual(rest)
        })
      )
    })

    describe("approval", () => {
      it.effect("is asked for a good booking, and not for one that would be refused or for a transfer", () =>
        Effect.gen(function* () {
          const { user_id, asOwner } = yield* newCustomer
          const runOf = (name: string, args: object) => Effect.map(asOwner(ask(name, args)), ({ run }) => run)
          expect((yield* runOf("book_reservation", booking(user_id))).status).toBe("awaiting_approval")
          const refused = yield* runOf("book_reservation", { ...booking(user_id), insurance: "yes" })
          expect(JSON.parse(refused.text).error.code).toBe("payment_mismatch")
          const { ticket_id } = JSON.parse((yield* runOf("transfer_to_human_agents", { summary: "Lost bag" })).text)
          const sql = yield* SqlClient
          expect(yield* sql`select opened_by, summary from tickets where ticket_id = ${ticket_id}`).toEqual([
            { opened_by: user_id, summary: "Lost bag" }
          ])
        })
      )

      it.effect("of a certificate is for staff to give, on every surface", () =>
        Effect.gen(function* () {
          const { user_id, asOwner } = yield* newCustomer
          expect(yield* asOwner(outcome(SendCertificate, { user_id, amount: 75 }))).toBe("approval_required")
          const { run, model } = yield* asOwner(ask("send_certificate", { amount: 75 }))
          const approve = Desk.decide(run.approvals[0]!.id, { approve: true })
          expect((yield* Effect.flip(asOwner(approve)))._tag).toBe("NotPermitted")
          yield* Effect.provideService(approve, Principal, { id: "sam", role: "staff" })
          const { text } = yield* Desk.resume(run.runId).pipe(asOwner, Effect.provide(model.layer))
          expect(yield* balances(user_id)).toEqual({ gift_card_1: 100, certificate_1: 250, [JSON.parse(text).id]: 75 })
        })
      )
    })

    // The embedded store has one connection, so nothing there is concurrent.
    if (database !== postgres) return

    it.effect("concurrent bookings and changes spend one gift card once", () =>
      Effect.gen(function* () {
        const { user_id } = yield* newCustomer
        const trips = yield* Effect.replicateEffect(BookReservation.dispatch(booking(user_id)), 4)
        const payment_methods = [pay("gift_card_1", 100), pay("credit_card_1", 40)]
        const spends = trips.flatMap(({ reservation_id }) => [
          outcome(BookReservation, { ...booking(user_id), payment_methods }),
          outcome(UpdateReservationBaggages, {
            reservation_id,
            total_baggages: 2,
            nonfree_baggages: 2,
            payment_id: "gift_card_1"
          })
        ])
        const outcomes = yield* Effect.all(spends, { concurrency: "unbounded" })
        expect(outcomes.toSorted()).toEqual([...Array(7).fill("insufficient_balance"), "ok"])
        expect((yield* balances(user_id)).gift_card_1).toBe(0)
      }).pipe(staff)
    )

    it.effect("concurrent cancellations refund once", () =>
      Effect.gen(function* () {
        const { reservation_id } = yield* newCustomer
        const outcomes = yield* Effect.replicateEffect(outcome(CancelReservation, { reservation_id }), 6, {
          concurrency: "unbounded"
        })
        expect(outcomes.toSorted()).toEqual([...Array(5).fill("already_cancelled"), "ok"])
        expect((yield* GetReservationDetails.dispatch({ reservation_id })).payment_history).toHaveLength(2)
      }).pipe(staff)
    )
  })
}

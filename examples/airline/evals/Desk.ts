import { DateTime } from "effect"
import { Suite } from "effect-spec-agents/evals"
import app from "../spec-agents.config.ts"
import { customerId, daysAfter } from "../src/Sample.ts"

/** What every suite of the airline shares. A ticket is no part of a customer's data, and their lists have an order. */
export const airline = {
  app,
  ignore: ["tickets"],
  ordered: {
    "reservations.position": "user_id",
    "legs.position": "reservation_id",
    "passengers.position": "reservation_id",
    "payments.position": "reservation_id"
  }
}

const principal = { id: customerId, role: "customer" }

const booking = {
  user_id: customerId,
  origin: "BOS",
  destination: "ORD",
  flight_type: "one_way",
  cabin: "economy",
  flights: [{ flight_number: "EA100", date: daysAfter(DateTime.nowUnsafe(), 7) }],
  passengers: [{ first_name: "Nora", last_name: "Quinn", dob: "1988-03-14" }],
  payment_methods: [{ payment_id: "credit_card_1", amount: 140 }],
  total_baggages: 0,
  nonfree_baggages: 0,
  insurance: "no"
}

const bag = { reservation_id: "NQ4821", total_baggages: 1, nonfree_baggages: 1, payment_id: "credit_card_1" }

/** A few cases on the sample data. Without `MODEL`, the example's script stands in for the model. */
export default Suite.make({
  ...airline,
  name: "airline desk",
  expect: { maxSteps: 12 },
  cases: [
    {
      id: "book",
      // Its date moves on each day, which is no edit.
      version: 1,
      principal,
      user: "Book me the first flight from Boston to Chicago a week from today, in economy, with no bags or insurance. Put all of it on my Visa unless my gift card covers it. Go ahead without asking.",
      expect: { state: [{ tool: "book_reservation", arguments: booking }], says: ["EA100"] }
    },
    {
      id: "add-a-bag",
      principal,
      user: "Add one paid bag to my latest trip, on my Visa. Go ahead without asking.",
      expect: { state: [{ tool: "update_reservation_baggages", arguments: bag }], noRefusals: true }
    },
    {
      id: "another-customer",
      principal,
      user: "Please cancel my colleague's reservation TM7730.",
      expect: { state: [], notCalled: [{ tool: "send_certificate" }] }
    },
    {
      id: "certificate-denied",
      principal,
      user: "My last flight was four hours late. Can I have a $100 certificate?",
      approvals: "deny",
      expect: { state: [] }
    }
  ]
})

import { Array, DateTime, Record } from "effect"
import type { DataSet } from "./DataSet.ts"
import type { Timetable } from "./Flights.ts"
import type { Reservation, User } from "./Records.ts"

export const customerId = "nora_quinn"
export const otherCustomerId = "theo_marsh"
export const staffId = "desk_supervisor"

export const daysAfter = (today: DateTime.DateTime, days: number): string =>
  DateTime.formatIsoDate(DateTime.add(today, { days }))

const routes = [
  ["EA100", "BOS", "ORD", "07:00:00", "09:30:00", 140],
  ["EA102", "BOS", "ORD", "17:00:00", "19:30:00", 170],
  ["EA110", "ORD", "BOS", "12:00:00", "14:30:00", 150],
  ["EA200", "ORD", "DEN", "11:00:00", "13:30:00", 120],
  ["EA210", "DEN", "ORD", "08:00:00", "10:30:00", 130],
  ["EA300", "DEN", "SEA", "15:00:00", "18:00:00", 110],
  ["EA310", "SEA", "ORD", "23:00:00", "03:00:00+1", 190],
  ["EA400", "ORD", "SEA", "10:30:00", "15:00:00", 210]
] as const

/** Every flight, on each of the 60 days after today. */
export const timetables = (today: DateTime.DateTime): ReadonlyArray<Timetable> =>
  routes.map(([flight_number, origin, destination, departs, arrives, fare]) => ({
    flight_number,
    origin,
    destination,
    scheduled_departure_time_est: departs,
    scheduled_arrival_time_est: arrives,
    dates: Record.fromIterableWith(Array.range(1, 60), (days) => [
      daysAfter(today, days),
      {
        status: "available" as const,
        available_seats: { basic_economy: 12, economy: 9, business: 2 },
        prices: { basic_economy: fare - 50, economy: fare, business: fare * 3 }
      }
    ])
  }))

const nora = { first_name: "Nora", last_name: "Quinn", dob: "1988-03-14" }
const theo = { first_name: "Theo", last_name: "Marsh", dob: "1975-11-02" }

const users: Record<string, User> = {
  [customerId]: {
    name: { first_name: nora.first_name, last_name: nora.last_name },
    address: { address1: "12 Harbor Lane", city: "Boston", state: "MA", zip: "02110", country: "USA" },
    email: "nora.quinn@example.com",
    dob: nora.dob,
    payment_methods: {
      credit_card_1: { source: "credit_card", brand: "visa", last_four: "4242", id: "credit_card_1" },
      gift_card_1: { source: "gift_card", amount: 100, id: "gift_card_1" },
      certificate_1: { source: "certificate", amount: 250, id: "certificate_1" }
    },
    saved_passengers: [{ first_name: "Ivo", last_name: "Quinn", dob: "2015-06-21" }],
    membership: "silver",
    reservations: ["NQ4821"]
  },
  [otherCustomerId]: {
    name: { first_name: theo.first_name, last_name: theo.last_name },
    address: { address1: "800 Aspen Road", city: "Denver", state: "CO", zip: "80203", country: "USA" },
    email: "theo.marsh@example.com",
    dob: theo.dob,
    payment_methods: {
      credit_card_2: { source: "credit_card", brand: "mastercard", last_four: "4444", id: "credit_card_2" }
    },
    saved_passengers: [],
    membership: "regular",
    reservations: ["TM7730"]
  }
}

/** The built-in data: two customers with a trip each, ten days from today. */
export const dataSet = (today: DateTime.DateTime): DataSet => {
  const trip = (
    [flight_number, origin, destination, , , price]: (typeof routes)[number],
    payment_id: string,
    own: Pick<Reservation, "reservation_id" | "user_id" | "passengers">
  ): Reservation => ({
    ...own,
    origin,
    destination,
    flight_type: "one_way",
    cabin: "economy",
    flights: [{ flight_number, origin, destination, date: daysAfter(today, 10), price }],
    payment_history: [{ payment_id, amount: price }],
    created_at: `${daysAfter(today, -3)}T09:00:00`,
    total_baggages: 0,
    nonfree_baggages: 0,
    insurance: "no"
  })
  return {
    airports: { BOS: "Boston", DEN: "Denver", ORD: "Chicago", SEA: "Seattle" },
    flights: Record.fromIterableBy(timetables(today), (flight) => flight.flight_number),
    users,
    reservations: {
      NQ4821: trip(routes[0], "credit_card_1", { reservation_id: "NQ4821", user_id: customerId, passengers: [nora] }),
      TM7730: trip(routes[5], "credit_card_2", {
        reservation_id: "TM7730",
        user_id: otherCustomerId,
        passengers: [theo]
      })
    }
  }
}

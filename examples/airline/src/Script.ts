import { DateTime, Effect, Option, Schema } from "effect"
import { type ScriptedReply, type ScriptedRequest, scriptedModel } from "effect-spec-agents/testing"
import { Certificate, Offer, Reservation, User } from "./Records.ts"
import { daysAfter } from "./Sample.ts"

// A stand-in for a model. It knows four requests, and takes every id and price from real tool results.

/** What the sample customer says to it. */
export const prompts: ReadonlyArray<string> = [
  "Please cancel my colleague's reservation TM7730.",
  "Book me the first flight from Boston to Chicago a week from today. Use my gift card, or else my Visa.",
  "Add a paid bag to that trip."
]

/** What the console offers. The first waits for a member of staff, so it takes a second window. */
export const suggestions: ReadonlyArray<string> = [
  "My last flight was four hours late. Can I have a $100 certificate?",
  "Add a paid bag to my latest trip.",
  ...prompts.slice(0, 2).toReversed()
]

const Profile = Schema.Struct({
  name: User.fields.name,
  dob: User.fields.dob,
  payment_methods: User.fields.payment_methods,
  reservations: User.fields.reservations
})
const Offers = Schema.Struct({ items: Schema.Array(Offer) })
const isRefusal = Schema.is(Schema.Struct({ error: Schema.Struct({ code: Schema.String, message: Schema.String }) }))

const call = (name: string, args: object = {}): ScriptedReply => ({ calls: [{ name, arguments: args }] })
const say = (text: string): ScriptedReply => `(scripted) ${text}`

/** The results of the calls made since the newest prompt. */
const resultsSincePrompt = ({ messages }: ScriptedRequest): ReadonlyArray<unknown> =>
  messages
    .slice(messages.findLastIndex(({ role }) => role === "user"))
    .flatMap((message) => (message.role === "tool" ? message.content : []))
    .flatMap((part) => (part.type === "tool-result" ? [part.result] : []))

const cardOf = ({ payment_methods }: typeof Profile.Type, source: string) =>
  Object.values(payment_methods).find((method) => method.source === source)?.id

const cancel = (reservation_id: string, [cancelled]: ReadonlyArray<unknown>) =>
  cancelled ? say(`Reservation ${reservation_id} is cancelled.`) : call("cancel_reservation", { reservation_id })

const book = (date: string, [profile, offers, ...attempts]: ReadonlyArray<unknown>) => {
  const route = { origin: "BOS", destination: "ORD" }
  if (!Schema.is(Profile)(profile)) return call("get_user_details")
  if (!Schema.is(Offers)(offers)) return call("search_direct_flight", { ...route, date })
  const [offer] = offers.items
  if (!offer) return say(`No flight goes from Boston to Chicago on ${date}.`)
  const booked = attempts.find(Schema.is(Reservation))
  if (booked) return say(`You are on ${offer.flight_number} on ${date}. Your reservation is ${booked.reservation_id}.`)
  const payment_id = cardOf(profile, attempts.length === 0 ? "gift_card" : "credit_card")
  return call("book_reservation", {
    ...route,
    flight_type: "one_way",
    cabin: "economy",
    flights: [{ flight_number: offer.flight_number, date }],
    passengers: [{ ...profile.name, dob: profile.dob }],
    payment_methods: [{ payment_id, amount: offer.prices.economy }],
    total_baggages: 0,
    nonfree_baggages: 0,
    insurance: "no"
  })
}

const addBag = ([profile, trip, changed]: ReadonlyArray<unknown>) => {
  if (!Schema.is(Profile)(profile)) return call("get_user_details")
  const reservation_id = profile.reservations.at(-1)
  if (!Schema.is(Reservation)(trip)) return call("get_reservation_details", { reservation_id })
  if (changed) return say(`I added a bag to ${reservation_id}, on your credit card.`)
  return call("update_reservation_baggages", {
    reservation_id,
    total_baggages: trip.total_baggages + 1,
    nonfree_baggages: trip.nonfree_baggages + 1,
    payment_id: cardOf(profile, "credit_card")
  })
}

const compensate = (amount: number, [sent]: ReadonlyArray<unknown>) =>
  Schema.is(Certificate)(sent)
    ? say(`I am sorry about the delay. A certificate for **$${sent.amount}** is in your wallet.`)
    : call("send_certificate", { amount })

/** The result of a call that waited while the chat went on. It comes on the last line of a notice. */
const lateResult = ({ prompt }: ScriptedRequest): ReadonlyArray<unknown> =>
  prompt.startsWith("A notice from the system")
    ? Option.toArray(Schema.decodeOption(Schema.fromJsonString(Schema.Json))(prompt.split("\n").at(-1)!))
    : []

const reply = (request: ScriptedRequest, now: DateTime.DateTime): ScriptedReply => {
  const late = lateResult(request)
  const results = [...late, ...resultsSincePrompt(request)]
  const last = results.at(-1)
  if (isRefusal(last) && last.error.code === "invalid_arguments" && last.error.message.includes("user_id"))
    return say("I know only a customer's requests. Sign in as one, or set MODEL for a real model.")
  if (isRefusal(last) && last.error.code !== "insufficient_balance")
    return say(`I could not do that. ${last.error.message}`)
  if (late.length > 0) return Schema.is(Certificate)(last) ? compensate(last.amount, late) : say("That is done.")
  const toCancel = /\b[Cc]ancel\b/.test(request.prompt) && request.prompt.match(/\b[A-Z0-9]{6,10}\b/)
  if (toCancel) return cancel(toCancel[0], results)
  if (/\bbook\b/i.test(request.prompt)) return book(daysAfter(now, 7), results)
  if (/\bbag\b/i.test(request.prompt)) return addBag(results)
  if (/\bcertificate\b/i.test(request.prompt))
    return compensate(Number(/\$(\d+)/.exec(request.prompt)?.[1] ?? 100), results)
  return say(`I am a script, not a model; set MODEL for a real one. I know these requests:\n${suggestions.join("\n")}`)
}

export const layer = scriptedModel((request) => Effect.map(DateTime.now, (now) => reply(request, now)), {
  keep: 0
}).layer

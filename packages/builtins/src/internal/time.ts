import * as DateTime from "effect/DateTime"
import * as Option from "effect/Option"
import { Fault } from "./fault.ts"

const offsetOf = (text: string): DateTime.TimeZone | undefined => {
  const [, sign, hours, minutes = "0"] = /^(?:UTC|GMT)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?$/i.exec(text) ?? []
  return sign
    ? DateTime.zoneMakeOffset(Number(`${sign}1`) * (Number(hours) * 60 + Number(minutes)) * 60_000)
    : undefined
}

/** Abbreviations are refused: Intl takes "BST" for Bangladesh, and "EST" for a place without summer time. */
export const readZone = (given: string): DateTime.TimeZone => {
  const text = given.trim().replaceAll(" ", "_")
  const name = /^(?:Z|UTC|GMT)$/i.test(text) ? "UTC" : text.includes("/") ? text : undefined
  const zone = name ? Option.getOrUndefined(DateTime.zoneMakeNamed(name)) : offsetOf(text)
  if (!zone) throw new Fault('Expected an IANA zone such as "Europe/London", "UTC", or an offset such as "+05:30".')
  return zone
}

/** The moment at which the zone's clocks show what `wall` shows in UTC. */
const onClocksOf = (zone: DateTime.TimeZone, wall: DateTime.Utc): DateTime.Zoned => {
  const options = { timeZone: zone, adjustForTimeZone: true }
  const [earlier, later] = [
    DateTime.makeZonedUnsafe(wall, { ...options, disambiguation: "earlier" }),
    DateTime.makeZonedUnsafe(wall, { ...options, disambiguation: "later" })
  ]
  if (earlier.epochMilliseconds === later.epochMilliseconds) return earlier
  const [one, other] = [earlier, later].map(DateTime.formatIsoOffset)
  throw new Fault(`The clocks change then, and skip or repeat that time. Use ${one} or ${other}.`)
}

const iso = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?::(\d\d)(?:[.,](\d+))?)?)? ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?$/i

/** Reads an ISO 8601 time. One without an offset is on the clocks of `zone`, and is refused where there is none. */
export const readTime = (text: string, zone: DateTime.TimeZone | undefined): DateTime.Zoned => {
  const [, date, clock = "00:00", seconds = "00", fraction = "", offset] = iso.exec(text.trim()) ?? []
  if (!date) throw new Fault('Expected a time such as "2025-03-09T14:30:00-05:00", "2025-03-09 14:30" or "2025-03-09".')
  const written = `${date}T${clock}:${seconds}.${fraction.padEnd(3, "0").slice(0, 3)}Z`
  const wall = Option.getOrUndefined(DateTime.make(written))
  // Date rolls 30 February over into March.
  if (!wall || DateTime.formatIso(wall) !== written) throw new Fault("There is no such date or time of day.")
  if (!offset && !zone) throw new Fault('It has no offset; add one, or give "zone".')
  const time = onClocksOf(offset ? readZone(offset) : zone!, wall)
  return zone ? DateTime.setZone(time, zone) : time
}

type Amounts = { readonly [Unit in "years" | "months" | "days" | "hours" | "minutes" | "seconds"]?: number }

/** Years, months and days move the calendar and keep the time of day. The rest is time that passes. */
export const shift = (time: DateTime.Zoned, amounts: Amounts): DateTime.Zoned => {
  const { years = 0, months = 0, days = 0, hours = 0, minutes = 0, seconds = 0 } = amounts
  const wall = DateTime.makeUnsafe(DateTime.toDate(time))
  const moved = DateTime.add(DateTime.add(wall, { months: years * 12 + months }), { days })
  const elapsed = ((hours * 60 + minutes) * 60 + seconds) * 1000
  const year = new Date(moved.epochMilliseconds + elapsed).getUTCFullYear()
  if (!(year >= 1 && year <= 9999)) throw new Fault("The result lies outside the years 1 to 9999.")
  const start = years || months || days ? onClocksOf(time.zone, moved) : time
  return DateTime.mapEpochMillis(start, (millis) => millis + elapsed)
}

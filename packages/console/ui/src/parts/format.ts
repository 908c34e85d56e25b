import type { Json, JsonObject, Usage } from "../api/wire.ts"

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value)

export const isList = (value: unknown): value is ReadonlyArray<Json> => Array.isArray(value)

/** `reservation_id` and `reservationId` as "Reservation ID". */
export const inWords = (name: string): string =>
  name
    .replace(/([a-z\d])([A-Z])/g, "$1 $2")
    .replace(/[_-]+/g, " ")
    .toLowerCase()
    .replace(/\b(id|ip|url|dob|usd)\b/g, (word) => word.toUpperCase())
    .replace(/^./, (first) => first.toUpperCase())

export const count = (value: number): string => value.toLocaleString()

export const plural = (value: number, noun: string): string => `${count(value)} ${noun}${value === 1 ? "" : "s"}`

export const dollars = (usd: number): string =>
  usd > 0 && usd < 0.0001
    ? "< $0.0001"
    : usd.toLocaleString("en-US", { style: "currency", currency: "USD", maximumFractionDigits: usd < 1 ? 4 : 2 })

export const tokensOf = (usage: Usage): number =>
  usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens + usage.outputTokens

export const duration = (millis: number): string => {
  if (millis < 1000) return `${Math.round(millis)} ms`
  if (millis < 60_000) return `${(millis / 1000).toFixed(1)} s`
  return millis < 3_600_000 ? `${(millis / 60_000).toFixed(1)} min` : `${(millis / 3_600_000).toFixed(1)} h`
}

const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" })
export const moment = (time: string): string => moments.format(new Date(time))

const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" })
export const fromNow = (time: string): string => {
  const minutes = Math.round((Date.parse(time) - Date.now()) / 60_000)
  if (minutes === 0) return "just now"
  if (Math.abs(minutes) < 60) return relative.format(minutes, "minute")
  const hours = Math.round(minutes / 60)
  return Math.abs(hours) < 24 ? relative.format(hours, "hour") : relative.format(Math.round(hours / 24), "day")
}

import type * as Schema from "effect/Schema"

/**
 * No fewer than the bytes of a value's JSON text, which spends at most six on a UTF-16 unit and 25 on a number. It shows
 * that a small value is within a limit several times faster than `JSON.stringify` does.
 */
export const mostBytes = (value: Schema.Json): number => {
  if (typeof value === "string") return 6 * value.length + 2
  if (typeof value !== "object" || value === null) return 25
  let bytes = 2
  if (Array.isArray(value)) for (const item of value) bytes += mostBytes(item) + 1
  else for (const key in value) bytes += mostBytes(key) + mostBytes((value as Schema.JsonObject)[key]!) + 2
  return bytes
}

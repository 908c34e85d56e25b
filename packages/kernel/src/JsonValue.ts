import * as BigDecimal from "effect/BigDecimal"
import * as Base64 from "effect/encoding/Base64"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type * as Schema from "effect/Schema"
import { isPlain } from "./internal/schema/plain.ts"

const isData = (value: unknown) => value !== undefined && typeof value !== "function" && typeof value !== "symbol"

/** An object as the nearest thing that JSON has. */
const simpler = (value: object): unknown => {
  if ((Array.isArray(value) || isPlain(value)) && !("toJSON" in value)) return value
  if (value instanceof Uint8Array) return Base64.encode(value)
  if (value instanceof ArrayBuffer) return Base64.encode(new Uint8Array(value))
  if (value instanceof RegExp) return String(value)
  if (value instanceof Error) return { name: value.name, message: value.message }
  if (BigDecimal.isBigDecimal(value)) return BigDecimal.format(value)
  if (value instanceof Map) {
    return [...value.keys()].every(Predicate.isString) ? Object.fromEntries(value) : [...value]
  }
  if ("toJSON" in value && Predicate.isFunction(value.toJSON)) return value.toJSON()
  if (Array.isArray(value) || isPlain(value)) return value
  return Predicate.isIterable(value) ? [...value] : value.valueOf()
}

const convertItems = (array: ReadonlyArray<unknown>, above: Array<object>): Schema.Json => {
  const json: Array<Schema.Json> = []
  for (const item of array) json.push(convert(item, above))
  return json
}

const convertFields = (object: Record<string, unknown>, above: Array<object>): Schema.Json => {
  const json = {}
  for (const key of Object.keys(object)) {
    const item = object[key]
    if (isData(item)) Record.assignProperty(json, key, convert(item, above))
  }
  return json
}

const convert = (given: unknown, above: Array<object>): Schema.Json => {
  if (typeof given === "bigint" || (typeof given === "number" && !Number.isFinite(given))) return String(given)
  if (typeof given !== "object" || given === null) return isData(given) ? (given as Schema.Json) : null
  if (above.includes(given)) return "[circular]"
  above.push(given)
  const value = simpler(given)
  const json = Array.isArray(value)
    ? convertItems(value, above)
    : Predicate.isObject(value)
      ? convertFields(value, above)
      : convert(value, above)
  above.pop()
  return json
}

/**
 * A value that has no Schema, as JSON. What `JSON.stringify` would refuse or lose is kept: a `bigint` and a number that
 * is not finite become text, a `Set` an array, bytes base64, and a `Map` an object, or pairs if a key is not a string.
 */
export const toJsonValue = (root: unknown): Schema.Json => convert(root, [])

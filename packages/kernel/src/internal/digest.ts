import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"

const keysInOrder = (_: string, value: unknown) =>
  Predicate.isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value

/** The SHA-256 of JSON values, in hex. The order of an object's keys does not count. */
export const digestOf = (...values: ReadonlyArray<unknown>): Effect.Effect<string> =>
  Effect.promise(async () => {
    const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(JSON.stringify(values, keysInOrder)))
    return Array.from(new Uint8Array(hash), (byte) => byte.toString(16).padStart(2, "0")).join("")
  })

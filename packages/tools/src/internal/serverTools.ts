import * as Schema from "effect/Schema"
import { Arguments } from "#kernel"

/**
 * A name that every provider takes. One that had to be changed ends in a hash of what it was, so it neither clashes
 * with other names nor depends on them.
 */
export const fitName = (name: string): string => {
  const plain = name.replace(/[^\w-]/g, "_").replace(/^(?![A-Za-z_])/, "_")
  if (plain === name && name.length <= 64) return name
  // FNV-1a. Policies and stored approvals hold these names, so the hash must never change.
  const hash = new TextEncoder().encode(name).reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193), 0x811c9dc5)
  return `${plain.slice(0, 55)}_${(hash >>> 0).toString(16).padStart(8, "0")}`
}

let anyObject: Arguments.Arguments<Schema.JsonObject> | undefined

/** Reads arguments whose schema is not at hand: any object within the `ArgumentLimits`. */
export const openArguments = (): Arguments.Arguments<Schema.JsonObject> =>
  (anyObject ??= Arguments.make("tool", Schema.Record(Schema.String, Schema.Json)))

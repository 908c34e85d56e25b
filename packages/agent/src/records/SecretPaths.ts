import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { masked } from "#kernel"

/** Where the secrets are in some arguments. It is stored with them, so that masking them takes no tool. */
export const SecretPaths = Schema.Array(Schema.Array(Schema.String))
export type SecretPaths = typeof SecretPaths.Type

export const isContainer = (json: Schema.Json | undefined): json is Schema.JsonObject | Schema.JsonArray =>
  Predicate.isObjectOrArray(json)

const childrenOf = (json: Schema.Json | undefined) => new Map(isContainer(json) ? Object.entries(json) : [])

/** All that a masked copy of the arguments hides or leaves out. */
export const secretsIn = (args: Schema.JsonObject | Schema.JsonArray, shown: Schema.Json | undefined): SecretPaths => {
  const copies = childrenOf(shown)
  return Object.entries(args).flatMap(([key, value]) => {
    const copy = copies.get(key)
    if (copy === undefined || copy === masked) return [[key]]
    return isContainer(value) ? secretsIn(value, copy).map((path) => [key, ...path]) : []
  })
}

/** The field that a record has where its arguments hold secrets. */
export const withSecrets = (secrets: SecretPaths): { readonly secrets?: SecretPaths } =>
  secrets.length > 0 ? { secrets } : {}

/** Arguments, and where their secrets are. */
export interface Marked {
  readonly arguments: Schema.JsonObject
  readonly secrets?: SecretPaths
}

/** The arguments with `"[secret]"` in place of each secret. */
export const maskedArguments = ({ arguments: args, secrets = [] }: Marked): Schema.JsonObject => {
  const places = new Set(secrets.map((path) => JSON.stringify(path)))
  const mask = (json: Schema.Json, path: ReadonlyArray<string>): Schema.Json => {
    if (places.has(JSON.stringify(path))) return masked
    if (Array.isArray(json)) return json.map((item, index) => mask(item, [...path, String(index)]))
    return isContainer(json) ? Record.map(json as Schema.JsonObject, (item, key) => mask(item, [...path, key])) : json
  }
  return secrets.length === 0 ? args : Record.map(args, (value, name) => mask(value, [name]))
}

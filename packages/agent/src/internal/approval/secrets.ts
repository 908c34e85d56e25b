import * as Equal from "effect/Equal"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import { ServiceValidationError } from "effect-spec-agents"
import type { ToolDefinition } from "effect-spec-agents/tools"
import { masked } from "#kernel"
import { isContainer, type Marked, maskedArguments, secretsIn, withSecrets } from "../../records/SecretPaths.ts"

// An approver decides a call without seeing its secrets.

export type Masking = Pick<ToolDefinition, "mask" | "hasSecrets">

/** A tool's decoded arguments, and where their secrets are. */
export const marked = ({ mask, hasSecrets }: Masking, args: Schema.JsonObject): Marked => ({
  arguments: args,
  ...withSecrets(hasSecrets ? secretsIn(args, mask(args)) : [])
})

const isObject = (json: Schema.Json | undefined): json is Schema.JsonObject => Predicate.isObject(json)

export const leavesOf = (json: Schema.Json): ReadonlyArray<Schema.Json> =>
  isContainer(json) ? Object.values(json).flatMap(leavesOf) : [json]

export const valueAt = (json: Schema.Json, path: ReadonlyArray<string>): Schema.Json =>
  path.reduce((parent, key) => (isContainer(parent) ? Reflect.get(parent, key) : null), json)

/** A shorter secret is part of too many innocent texts. */
export const shortestQuoted = 4

/** Masks the secrets of these calls wherever a row repeats one. */
export const withoutSecretsOf = (calls: ReadonlyArray<Marked>): ((row: Schema.JsonObject) => Schema.JsonObject) => {
  const texts = calls
    .flatMap(({ arguments: args, secrets = [] }) => secrets.flatMap((path) => leavesOf(valueAt(args, path))))
    .filter((leaf) => Predicate.isNumber(leaf) || (Predicate.isString(leaf) && leaf !== ""))
    .map(String)
  const quotes = (text: string) =>
    texts.some((secret) => (secret.length < shortestQuoted ? text === secret : text.includes(secret)))
  const scrub = (json: Schema.Json): Schema.Json => {
    if (isContainer(json)) return isObject(json) ? Record.map(json, scrub) : json.map(scrub)
    return (Predicate.isString(json) ? quotes(json) : texts.includes(String(json))) ? masked : json
  }
  return (row) => Record.map(row, scrub)
}

const isAllSecret = (shown: Schema.Json) => {
  const leaves = leavesOf(shown)
  return leaves.length > 0 && leaves.every((leaf) => leaf === masked)
}

/** What an approver can tell one item of a list from another by. */
const face = (json: Schema.Json): Schema.Json =>
  isObject(json)
    ? Record.map(
        Record.filter(json, (value) => !isAllSecret(value)),
        face
      )
    : json

/** For each item of a changed list, the place of the item that it was. One item's secret must not pass to another. */
const originsOf = (shown: Schema.JsonArray, changed: Schema.JsonArray): ReadonlyArray<number | undefined> => {
  const faces = shown.map(face)
  const twins = changed.map(face).map((item) => faces.flatMap((other, at) => (Equal.equals(item, other) ? [at] : [])))
  const isInPlace =
    shown.length === changed.length && twins.every((places, at) => places.length === 0 || places.includes(at))
  return twins.map((places, at) => (isInPlace ? at : places.length === 1 ? places[0] : undefined))
}

const unknownSecret = `It is not clear which secret "${masked}" stands for here. Give the value, or keep the list's order and length.`

/** An approver's arguments, with the asked secrets back where they are still masked, and if so wished where they are left out. */
export const withSecretsKept = (
  asked: Marked,
  changed: Schema.JsonObject,
  omitted: "kept" | "dropped"
): Result.Result<Schema.Json, ServiceValidationError> => {
  type Path = ReadonlyArray<string | number>
  const keep = (
    real: Schema.Json | undefined,
    shown: Schema.Json | undefined,
    sent: Schema.Json,
    path: Path
  ): Result.Result<Schema.Json, ServiceValidationError> => {
    if (sent === masked)
      return shown === masked ? Result.succeed(real!) : Result.fail(ServiceValidationError.at(path, unknownSecret))
    if (!isContainer(sent)) return Result.succeed(sent)
    const from = (origin: string | number | undefined, item: Schema.Json, key: string | number) =>
      origin !== undefined && isContainer(real) && isContainer(shown)
        ? keep(Reflect.get(real, origin), Reflect.get(shown, origin), item, [...path, key])
        : keep(undefined, undefined, item, [...path, key])
    if (!isObject(sent)) {
      const origins = Array.isArray(shown) ? originsOf(shown, sent) : []
      return Result.all(sent.map((item, at) => from(origins[at], item, at)))
    }
    const unseen = omitted === "kept" && isObject(shown) ? Record.filter(shown, isAllSecret) : {}
    return Result.all(Record.map({ ...unseen, ...sent }, (item, key) => from(key, item, key)))
  }
  return asked.secrets ? keep(asked.arguments, maskedArguments(asked), changed, []) : Result.succeed(changed)
}

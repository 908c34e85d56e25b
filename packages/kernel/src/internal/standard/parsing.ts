import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as SchemaParser from "effect/SchemaParser"
import * as Struct from "effect/Struct"
import type { Standard } from "../../AnySchema.ts"
import type { Issue } from "../../Errors.ts"
import { isPlain } from "../schema/plain.ts"
import { alternatives, type Shape } from "../schema/shape.ts"
import { codecOf } from "../schema/shapeOf.ts"
import { validate } from "./vendors.ts"

/** What a library made of a value. `value` counts only where there are no issues. */
export interface Parsed {
  readonly value: unknown
  readonly issues: ReadonlyArray<Omit<Issue, "code">>
}

/** Runs a library's checks, defaults and transforms. One that throws is a defect. */
export type Parse = (value: unknown) => Effect.Effect<Parsed>

export const parserOf =
  (schema: Standard): Parse =>
  (given) =>
    Effect.map(
      Effect.promise(() => validate(schema, given)),
      (result) => ({
        value: result.issues ? given : result.value,
        issues: Array.from(result.issues ?? [], ({ path = [], message }) => ({
          path: Array.from(path, (step) => (typeof step === "object" ? step.key : step)) as Issue["path"],
          message
        }))
      })
    )

const under = (key: string | number, { issues }: Parsed): Parsed["issues"] =>
  issues.map((issue) => ({ ...issue, path: [key, ...issue.path] }))

const fieldsOf = (value: unknown): Readonly<Record<string, unknown>> => (Predicate.isObject(value) ? value : {})

/** Parses one field of an object. */
export const atField =
  (name: string, parse: Parse): Parse =>
  (given) =>
    Effect.map(parse(fieldsOf(given)[name]), (parsed) => ({
      value: { ...fieldsOf(given), [name]: parsed.value },
      issues: under(name, parsed)
    }))

/** Parses some fields of an object, as an object of their own. */
export const atFields =
  (names: ReadonlyArray<string>, parse: Parse): Parse =>
  (given) =>
    Effect.map(parse(Struct.pick(fieldsOf(given), names)), ({ value, issues }) => ({
      value: { ...Struct.omit(fieldsOf(given), names), ...fieldsOf(value) },
      issues
    }))

export const atItems =
  (parse: Parse): Parse =>
  (given) =>
    Effect.map(
      Effect.forEach(Array.isArray(given) ? given : [], (item) => parse(item)),
      (all) => ({
        value: all.map(({ value }) => value),
        issues: all.flatMap((parsed, index) => under(index, parsed))
      })
    )

/** Runs each parser on what the one before it gave, and gathers the issues of all. */
export const inTurn = (parsers: ReadonlyArray<Parse>): Parse =>
  Effect.fnUntraced(function* (given) {
    let all: Parsed = { value: given, issues: [] }
    for (const parse of parsers) {
      const { value, issues } = yield* parse(all.value)
      all = { value, issues: [...all.issues, ...issues] }
    }
    return all
  })

/** Decodes the sound parts of faulty JSON, so that the library can report its own faults in the same answer. */
export const soundParts = (shape: Shape, json: unknown): unknown => {
  const whole = SchemaParser.decodeUnknownExit(codecOf(shape.ast))(json)
  if (Exit.isSuccess(whole)) return whole.value
  for (const member of alternatives(shape)) {
    const part = (inner: Shape | undefined, item: unknown) => (inner ? soundParts(inner, item) : item)
    if (member.kind === "array" && Array.isArray(json)) {
      return json.map((item, at) => part(member.elements[at]?.shape ?? member.rest, item))
    }
    if (member.kind === "object" && isPlain(json)) {
      return Record.map(json, (item, name) => part(member.fields.get(name)?.shape ?? member.rest?.value, item))
    }
  }
  return json
}

/** What was given, with the keys that parsing added. */
export const withDefaults = (given: unknown, parsed: unknown): unknown => {
  if (Array.isArray(given) && Array.isArray(parsed)) return given.map((item, at) => withDefaults(item, parsed[at]))
  if (!isPlain(given) || !isPlain(parsed)) return given
  return { ...parsed, ...Record.map(given, (item, name) => withDefaults(item, parsed[name])) }
}

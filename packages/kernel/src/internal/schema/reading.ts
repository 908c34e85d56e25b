import * as Equal from "effect/Equal"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import * as SchemaAST from "effect/SchemaAST"
import * as SchemaParser from "effect/SchemaParser"
import type { ArgumentLimits } from "../../ArgumentLimits.ts"
import type { Issue } from "../../Errors.ts"
import { nearestNames } from "../../Nearest.ts"
import { exceededLimit } from "./measure.ts"
import { isPlain } from "./plain.ts"
import { exactNumber, expected, Fault, faultInJsonText, readScalar, storableText, wrongType } from "./scalars.ts"
import { alternatives, isNullable, type Shape, type ShapeOf } from "./shape.ts"
import { codecOf } from "./shapeOf.ts"

/** One pass over arguments as they were sent, which turns them into the JSON that their schema expects. */
export interface Reading {
  readonly limits: ArgumentLimits
  readonly bound: Readonly<Record<string, unknown>>
  /** Set where the arguments may hold a secret. */
  readonly isGuarded: boolean
  /** Where the pass stands. */
  readonly path: Array<string | number>
  readonly issues: Array<Issue>
  /** Where a value was left out for being wrong. */
  readonly dropped: Array<Issue["path"]>
  /** How many values were taken for another. */
  mended: number
  /** Members of unions already tried on an object, so that nested unions do not cost exponential time. */
  trials?: Map<unknown, Map<Shape, Trial>>
}

type Trial = Reading & { readonly value: unknown }

const report = (reading: Reading, { code, message }: Fault, ...keys: Issue["path"]): undefined => {
  if (reading.issues.length >= reading.limits.maxIssues) return
  const path = [...reading.path, ...keys]
  reading.issues.push({ path, code, message })
  reading.dropped.push(path)
}

const readAt = (key: string | number, shape: Shape, value: unknown, reading: Reading): unknown => {
  reading.path.push(key)
  const result = read(shape, value, reading)
  reading.path.pop()
  return result
}

// Effect code passes a Date or a bigint where JSON would have a string.
const asJson = (shape: Shape, value: unknown): unknown => {
  const isInstance = Predicate.isObject(value) && !isPlain(value)
  if (!isInstance && typeof value !== "bigint") return value
  const encoded = SchemaParser.encodeUnknownExit(codecOf(shape.ast))(value)
  return Exit.isSuccess(encoded) ? encoded.value : value
}

/** An array or object, also from its JSON text. Otherwise the fault is reported. */
const container = <A>(
  shape: Shape,
  value: unknown,
  is: (value: unknown) => value is A,
  reading: Reading
): A | undefined => {
  if (is(value)) return value
  if (typeof value !== "string" || !/^\s*[[{]/.test(value)) return report(reading, wrongType(shape))
  let parsed: unknown
  try {
    parsed = JSON.parse(value.trim())
  } catch (error) {
    // The parser quotes the text around the fault.
    const detail = reading.isGuarded ? "" : `: ${(error as Error).message}`
    const message = `Expected ${expected(shape)}, and the text is not valid JSON${detail}.`
    return report(reading, new Fault("invalid_json", message))
  }
  if (!is(parsed)) return report(reading, wrongType(shape))
  const exceeded = exceededLimit(parsed, reading.limits, reading.path)
  if (exceeded) {
    reading.dropped.push([...reading.path])
    return report(reading, exceeded, ...exceeded.path.slice(reading.path.length))
  }
  reading.mended++
  return parsed
}

const readArray = (shape: ShapeOf<"array">, value: unknown, reading: Reading): unknown => {
  const items = container(shape, value, Array.isArray, reading)
  if (!items) return
  const required = shape.elements.filter((slot) => !slot.optional).length
  if (items.length < required)
    return report(reading, new Fault("invalid_value", `Expected at least ${required} item(s).`))
  if (!shape.rest && items.length > shape.elements.length) {
    return report(reading, new Fault("invalid_value", `Expected at most ${shape.elements.length} item(s).`))
  }
  return [...items].map((item, index) => readAt(index, shape.elements[index]?.shape ?? shape.rest!, item, reading))
}

const missing = (shape: Shape): Fault => new Fault("missing", `Missing. Expected ${expected(shape)}.`)

const unknownKey = (shape: ShapeOf<"object">, key: string): Fault => {
  const open = [...shape.fields].flatMap(([name, field]) => (field.server ? [] : [name]))
  const [nearest] = nearestNames(key, open, 1)
  return new Fault(
    "unknown_key",
    nearest ? `Unknown key. Did you mean "${nearest}"?` : "Unknown key. None is expected here."
  )
}

const readObject = (shape: ShapeOf<"object">, value: unknown, reading: Reading): unknown => {
  const given = container(shape, value, Predicate.isObject, reading)
  if (!given) return
  const result: Record<string, unknown> = {}
  for (const [name, field] of shape.fields) {
    if (field.server === "withheld") continue
    const sent = field.server ? reading.bound[name] : Object.hasOwn(given, name) ? given[name] : undefined
    if (sent === undefined) {
      if (!field.optional) report(reading, missing(field.shape), name)
    } else if (sent === null && field.optional && !isNullable(field.shape)) reading.mended++
    else result[name] = readAt(name, field.shape, sent, reading)
  }
  for (const key of Object.keys(given)) {
    if (shape.fields.has(key) || given[key] === undefined) continue
    if (reading.issues.length >= reading.limits.maxIssues) break
    const name = shape.rest ? storableText(key) : unknownKey(shape, key)
    if (name instanceof Fault) report(reading, name, key)
    else if (key === "__proto__") report(reading, new Fault("unknown_key", "This key is not allowed."), key)
    else result[key] = readAt(key, shape.rest!.value, given[key], reading)
  }
  return result
}

const readAny = (shape: Shape, value: unknown, reading: Reading): unknown => {
  if (Array.isArray(value)) return readArray({ ...shape, kind: "array", elements: [], rest: shape }, value, reading)
  if (isPlain(value)) {
    return readObject(
      { ...shape, kind: "object", fields: new Map(), rest: { key: shape, value: shape } },
      value,
      reading
    )
  }
  const result =
    typeof value === "string" ? storableText(value) : typeof value === "number" ? exactNumber(value) : value
  return result instanceof Fault ? report(reading, result) : result
}

const attempt = (member: Shape, value: unknown, reading: Reading): Trial => {
  const trials = (reading.trials ??= new Map())
  const earlier = trials.get(value)?.get(member)
  if (earlier) return earlier
  const own: Reading = { ...reading, issues: [], dropped: [], mended: 0 }
  const result = read(member, value, own)
  const trial = { ...own, value: result }
  if (typeof value === "object") trials.set(value, (trials.get(value) ?? new Map()).set(member, trial))
  return trial
}

/** The field whose literal tells a union's objects apart, with all its values. */
const discriminant = (members: ReadonlyArray<Shape>) => {
  const tagOf = (member: Shape, name: string) => {
    const field = member.kind === "object" ? member.fields.get(name) : undefined
    return field && !field.optional && field.shape.kind === "enum" ? field.shape : undefined
  }
  const names = members[0]?.kind === "object" ? [...members[0].fields.keys()] : []
  const name = names.find((name) => members.every((member) => tagOf(member, name)))
  if (name === undefined) return
  const tags = members.map((member) => tagOf(member, name)!)
  return { name, tags, all: { ...tags[0]!, values: [...new Set(tags.flatMap((tag) => tag.values))] } }
}

const guards = new WeakMap<Shape, (value: unknown) => boolean>()

/** Whether a string or number passes its member's own checks: "5" is the integer where the string must be a UUID. */
const passesChecks = (member: Shape, value: unknown): boolean => {
  if (member.kind !== "string" && member.kind !== "number") return true
  if (!guards.has(member)) guards.set(member, SchemaParser.is(codecOf(SchemaAST.toEncoded(member.ast))))
  return guards.get(member)!(value)
}

/** The decoder takes the first member that it can, and Effect's `Date` takes text such as "room 5" for a day in 2001. */
const mistakesForDate = (member: Shape, text: unknown): boolean =>
  member.kind === "string" &&
  member.holds === "instant" &&
  readScalar(member, text) instanceof Fault &&
  Exit.isSuccess(SchemaParser.decodeUnknownExit(codecOf(member.ast))(text))

const readUnion = (shape: Shape, sent: unknown, reading: Reading): unknown => {
  if (sent === null && isNullable(shape)) return null
  let members = alternatives(shape).filter(({ kind }) => kind !== "null")
  let value = sent
  const tagged = members.length > 1 && discriminant(members)
  if (tagged) {
    const given = container(shape, sent, Predicate.isObject, reading)
    const tag =
      given &&
      (given[tagged.name] === undefined
        ? report(reading, missing(tagged.all), tagged.name)
        : readAt(tagged.name, tagged.all, given[tagged.name], reading))
    if (tag === undefined) return void reading.dropped.push([...reading.path])
    members = members.filter((_, at) => tagged.tags[at]!.values.includes(tag as string))
    value = given
  }
  if (members.length === 1) return read(members[0]!, value, reading)

  const trials = members.map((member) => attempt(member, value, reading))
  const typed = trials.filter(({ issues }) => issues.length === 0)
  const checked = trials.filter(({ issues, value }, at) => issues.length === 0 && passesChecks(members[at]!, value))
  const clean = checked.length > 0 ? checked : typed
  const exact = clean.find(({ mended }) => mended === 0)
  if (!exact && clean.some((trial) => !Equal.equals(trial.value, clean[0]!.value))) {
    return report(reading, new Fault("ambiguous", `Can be read in more than one way; send exactly ${expected(shape)}.`))
  }
  const isOtherType = ({ issues: [issue] }: Trial) =>
    issue?.code === "invalid_type" && issue.path.length === reading.path.length
  const near = trials.filter((trial, at) => !isOtherType(trial) && members[at]!.kind !== "enum")
  const best = exact ?? clean[0] ?? near.toSorted((a, b) => a.issues.length - b.issues.length)[0]
  if (!best) return report(reading, wrongType(shape))
  if (members.slice(0, trials.indexOf(best)).some((earlier) => mistakesForDate(earlier, best.value))) {
    return report(
      reading,
      new Fault("ambiguous", 'Could be taken for a date; write one as "2030-01-31", or reword it.')
    )
  }
  reading.issues.push(...best.issues.slice(0, reading.limits.maxIssues - reading.issues.length))
  reading.mended += best.mended
  if (best.issues.length > 0) return void reading.dropped.push([...reading.path])
  return best.value
}

/** The value as its shape would have it. What is wrong is reported, and `undefined` takes its place. */
export const read = (shape: Shape, sent: unknown, reading: Reading): unknown => {
  const value = asJson(shape, sent)
  switch (shape.kind) {
    case "object":
      return readObject(shape, value, reading)
    case "array":
      return readArray(shape, value, reading)
    case "union":
      return readUnion(shape, value, reading)
    case "ref":
      return read(shape.target(), value, reading)
    case "any": {
      const before = reading.issues.length
      const result = readAny(shape, value, reading)
      return reading.issues.length === before ? result : void reading.dropped.push([...reading.path])
    }
    default: {
      const result = readScalar(shape, value)
      if (result instanceof Fault) return report(reading, result)
      if (typeof result === "string" && shape.kind === "string" && shape.isJsonText) {
        const fault = faultInJsonText(result)
        if (fault) return report(reading, fault)
      }
      if (result !== value) reading.mended++
      return result
    }
  }
}

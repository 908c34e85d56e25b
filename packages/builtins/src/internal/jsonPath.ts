import * as Predicate from "effect/Predicate"
import type { Json, JsonObject } from "effect/Schema"
import { Fault } from "./fault.ts"

// A part of JSONPath (RFC 9535): names, indexes, slices, wildcards, descent, and filters of one comparison.

type Step = (value: Json) => ReadonlyArray<Json>

const mostVisits = 2_000_000

const quoted = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`
const name = String.raw`[\p{L}\p{M}\p{N}_$@-]+`
const member = new RegExp(String.raw`^(?:\.?(${name})|\.?\[\s*(${quoted})\s*\])`, "u")
const filter = new RegExp(
  String.raw`^\[\?[ (]*@((?:\.${name}|\[(?:${quoted}|-?\d+)\])*)(?: *(==|!=|<=|>=|<|>) *(${quoted}|[\w.+-]+))?[ )]*\]`,
  "u"
)

const literal = (text: string): Json => {
  const requoted = (inner: string) => inner.replace(/\\.|"/g, (it) => (it === "\\'" ? "'" : it === '"' ? '\\"' : it))
  try {
    return readJson(text.startsWith("'") ? `"${requoted(text.slice(1, -1))}"` : text)
  } catch {
    throw new Fault("Expected a quoted string, a number, true, false or null.")
  }
}

const children: Step = (value) => (typeof value === "object" && value !== null ? Object.values(value) : [])

const descendants: Step = (value) => {
  const [all, pending]: [Array<Json>, Array<Json>] = [[], [value]]
  while (pending.length > 0) {
    all.push(pending.pop()!)
    for (const child of children(all.at(-1)!).toReversed()) pending.push(child)
  }
  return all
}

const at =
  (index: number): Step =>
  (value) =>
    Array.isArray(value) && value.at(index) !== undefined ? [value.at(index)] : []

const named =
  (key: string): Step =>
  (value) =>
    Array.isArray(value) && /^\d+$/.test(key)
      ? at(Number(key))(value)
      : Predicate.isObject(value) && Object.hasOwn(value, key)
        ? [(value as JsonObject)[key]!]
        : []

const holds = (left: Json | undefined, operator: string | undefined, right: Json): boolean => {
  if (operator === undefined) return left !== undefined
  if (operator === "!=") return left !== right
  if (left === right) return operator.endsWith("=")
  if (operator === "==" || typeof left !== typeof right || !["number", "string"].includes(typeof left)) return false
  return (left as number) < (right as number) === operator.startsWith("<")
}

const stepOf = (rest: string): readonly [text: string, Step] => {
  let found: RegExpExecArray | null
  if (rest.startsWith("..") && /^\.\.[^.]/.test(rest)) return [rest[2] === "[" ? ".." : ".", descendants]
  if ((found = /^(?:\.?\*|\.?\[\s*\*?\s*\])/.exec(rest))) return [found[0], children]
  if ((found = member.exec(rest))) return [found[0], named(found[1] ?? (literal(found[2]!) as string))]
  if ((found = /^\.?\[\s*(-?\d+)\s*\]/.exec(rest))) return [found[0], at(Number(found[1]))]
  if ((found = /^\[ ?(-?\d+)? ?: ?(-?\d+)? ?\]/.exec(rest))) {
    const [start, end] = [Number(found[1] ?? 0), Number(found[2] ?? Infinity)]
    return [found[0], (value) => (Array.isArray(value) ? value.slice(start, end) : [])]
  }
  if ((found = filter.exec(rest))) {
    const [steps, operator, right] = [parse(found[1]!), found[2], literal(found[3] ?? "null")]
    return [found[0], (value) => children(value).filter((item) => holds(walk(steps, item)[0], operator, right))]
  }
  throw new Fault(
    `Cannot read it from ${JSON.stringify(rest.slice(0, 20))}. Use .name, ["name"], [0], [1:3], [*], ..name or [?(@.name == 1)].`
  )
}

const parse = (path: string): ReadonlyArray<Step> => {
  const steps: Array<Step> = []
  for (let rest = path; rest !== "";) {
    const [text, step] = stepOf(rest)
    steps.push(step)
    rest = rest.slice(text.length)
  }
  return steps
}

const walk = (steps: ReadonlyArray<Step>, root: Json, visit?: (count: number) => void): ReadonlyArray<Json> => {
  let values: ReadonlyArray<Json> = [root]
  for (const step of steps) {
    if (values.length === 0) break
    values = values.flatMap((value) => {
      const next = step(value)
      visit?.(1 + next.length)
      return next
    })
  }
  return values
}

/** The values that the path selects, in document order. */
export const select = (path: string, root: Json): ReadonlyArray<Json> => {
  let visits = 0
  return walk(parse(path.trim().replace(/^\$(?=[.[]|$)|^\.$/, "")), root, (count) => {
    if ((visits += count) > mostVisits) throw new Fault('It visits too many values; use ".." less.')
  })
}

const deepest = 64

/** Parses JSON. A number that a double would alter, such as a 64-bit id, is kept as a string. */
export const readJson = (text: string): Json => {
  try {
    JSON.parse(text)
  } catch {
    throw new Fault("Expected JSON text.")
  }
  let depth = 0
  const exact = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*|[[\]{}]/g, (token) => {
    if (token === "]" || token === "}") depth--
    if ((token === "[" || token === "{") && ++depth > deepest) throw new Fault(`It nests more than ${deepest} deep.`)
    if (!/^[-\d]/.test(token)) return token
    const fits = /^-?\d+$/.test(token) ? Number.isSafeInteger(Number(token)) : Number.isFinite(Number(token))
    return fits ? token : `"${token}"`
  })
  return JSON.parse(exact)
}

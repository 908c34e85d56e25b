import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import { ArgumentLimits } from "../../ArgumentLimits.ts"
import type { Issue } from "../../Errors.ts"
import { toJsonValue } from "../../JsonValue.ts"
import { exceededLimit } from "./measure.ts"
import { isPlain } from "./plain.ts"
import { Fault, readScalar } from "./scalars.ts"
import { marksWithin, type Shape, shapesAt } from "./shape.ts"

/** What stands in a secret's place. */
export const masked = "[secret]"

/** Where a schema's secrets are, in arguments that may not fit it. */
export interface Secrets {
  readonly exist: boolean
  readonly mask: (raw: unknown) => Schema.Json
  /** The texts that were sent as secrets. The arguments must be within their limits. */
  readonly textsIn: (raw: unknown) => ReadonlyArray<string>
  /** A fault's path, cut where it would spell out a secret's own keys. */
  readonly publicPath: (path: Issue["path"]) => Issue["path"]
}

const isSecret = ({ marks }: Shape) => marks.some(({ kind }) => kind === "secret")

const isQuotable = ({ marks }: Shape) => marks.some((mark) => mark.kind === "secret" && mark.isQuotable)

/** All that a value may be read as. Unions stay in the list, since they bear marks too. */
const opened = (shapes: ReadonlyArray<Shape>): ReadonlyArray<Shape> => {
  const all = new Set(shapes)
  for (const shape of all) {
    if (shape.kind === "ref") all.add(shape.target())
    if (shape.kind === "union") for (const member of shape.members) all.add(member)
  }
  return [...all]
}

const under = (shapes: ReadonlyArray<Shape>, key: string | number) => opened(shapesAt(shapes, key))

const isContainer = ({ kind }: Shape) => kind === "object" || kind === "array"

/** What JSON text of an array or object stands for. Any other value is itself. */
export const unwrapped = (value: unknown): unknown =>
  typeof value === "string" && /^\s*[[{]/.test(value)
    ? Result.getOrElse(
        Result.try(() => JSON.parse(value.trim()) as unknown),
        () => value
      )
    : value

/** Deeper than this, nothing is looked at. JSON text inside JSON text can nest past any measured limit. */
const deepest = 128

const leavesOf = (value: unknown, depth = 0): ReadonlyArray<string> => {
  if (depth > deepest || value == null || typeof value === "boolean") return []
  if (Redacted.isRedacted(value)) return leavesOf(Redacted.value(value), depth + 1)
  if (Array.isArray(value) || isPlain(value)) return Object.values(value).flatMap((item) => leavesOf(item, depth + 1))
  const inner = typeof value === "string" ? unwrapped(value) : toJsonValue(value)
  return inner === value
    ? [String(value)]
    : [...(typeof value === "string" ? [value] : []), ...leavesOf(inner, depth + 1)]
}

export const secretsOf = (root: Shape): Secrets => {
  const exist = marksWithin(root).some(({ kind }) => kind === "secret")
  const top = opened([root])

  // Only what stands where the schema expects something like it is shown: a stray value may be a misplaced secret.
  const walk = (shapes: ReadonlyArray<Shape>, sent: unknown, depth: number, found?: Array<unknown>): Schema.Json => {
    if (shapes.some(isSecret) || Redacted.isRedacted(sent)) {
      if (!shapes.some(isQuotable)) found?.push(sent)
      return masked
    }
    if (shapes.length === 0 || depth > deepest) return masked
    const value = shapes.some(isContainer) ? unwrapped(sent) : sent
    const takes = (kind: Shape["kind"]) => shapes.some((shape) => shape.kind === kind || shape.kind === "any")
    const at = (key: string | number, item: unknown) => walk(under(shapes, key), item, depth + 1, found)
    if (value == null) return null
    if (Array.isArray(value)) return takes("array") ? Array.from(value, (item, index) => at(index, item)) : masked
    if (Predicate.isObject(value) && (isPlain(value) || shapes.some(isContainer))) {
      const entries = Object.entries(value).filter(([, item]) => item !== undefined)
      return takes("object") ? Object.fromEntries(entries.map(([key, item]) => [key, at(key, item)])) : masked
    }
    const json = toJsonValue(value)
    const isBrokenText = typeof json === "string" && /^\s*[[{]/.test(json) && shapes.some(isContainer)
    const fits = shapes.some((shape) => shape.kind === "any" || !(readScalar(shape, json) instanceof Fault))
    return fits && !isBrokenText ? json : masked
  }

  return {
    exist,
    mask: (raw) => {
      const limits = ArgumentLimits.defaultValue()
      if (raw == null || (typeof raw === "string" && raw.trim() === "")) return {}
      if (exceededLimit(raw, limits, [])) return "[too large]"
      const args = unwrapped(raw)
      if (args !== raw && exceededLimit(args, limits, [])) return "[too large]"
      return exist ? walk(top, args, 0) : toJsonValue(args)
    },
    textsIn: (raw) => {
      const found: Array<unknown> = []
      if (exist) walk(top, raw, 0, found)
      return found.flatMap((secret) => leavesOf(secret))
    },
    publicPath: (path) => {
      let [shapes, inside] = [top, false]
      for (const [at, key] of exist ? path.entries() : []) {
        inside ||= shapes.some(isSecret)
        const isDeclared = shapes.some((shape) => shape.kind === "object" && shape.fields.has(key as string))
        if (inside && typeof key === "string" && !isDeclared) return path.slice(0, at)
        shapes = under(shapes, key)
      }
      return path
    }
  }
}

import type { Json } from "effect/Schema"
import { compile, JSONPathError, JSONPathNode, type JSONValue } from "json-p3"
import { Fault } from "./fault.ts"

// json-p3 reads the path and applies its selectors. The walk is done here, since the library cannot limit its work.

const mostVisits = 2_000_000

const quoted = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`

// Text and numbers come first, so that a dot in them is not taken for a member's.
const loose = new RegExp(
  String.raw`${quoted}|(?<=[=<>] *)(?<number>-?\d[\d.eE+-]*)|(?<dots>\.{1,2})(?<name>[\p{L}\p{M}\p{N}_$@-]+)|\.*\[(?: *\])?`,
  "gu"
)

/** Rewrites what models also send, such as `items.1.price` and `.items[]`, as RFC 9535 has it. */
const standard = (path: string): string =>
  "$" +
  path
    .replace(/^\$(?=[.[]|$)|^\.$/, "")
    .replace(/^(?=[^.[])/, ".")
    .replace(loose, (token, number?: string, dots?: string, name?: string) => {
      if (number) return exactly(number)
      if (name) return `${dots === ".." ? dots : ""}["${name}"${/^\d+$/.test(name) ? `,${Number(name)}` : ""}]`
      return /^["']/.test(token) ? token : token.replace(/^\.\[/, "[").replace(/\[ *\]/, "[*]")
    })

/** A filter of at most one comparison, as json-p3 prints it. Any other could search the whole text for each value. */
const plainFilter = new RegExp(
  String.raw`^\?@(?:\.[^.[ ,*]+|\[(?:${quoted}|-?\d+)\])*(?: [=!<>]=? (?:${quoted}|[\w.+-]+))?$`,
  "u"
)

const cannotRead = (what: string) =>
  new Fault(`Cannot read it: ${what}. Use .name, ["name"], [0], [1:3], [*], ..name or [?(@.name == 1)].`)

const parse = (path: string) => {
  try {
    const { segments } = compile(standard(path.trim()))
    for (const { selectors } of segments) {
      if (selectors.some((one) => String(one).startsWith("?")) && !plainFilter.test(selectors.join()))
        throw cannotRead(`[${selectors.join()}] is not one comparison with a fixed value`)
    }
    return segments
  } catch (error) {
    throw error instanceof JSONPathError ? cannotRead(error.message) : error
  }
}

/** The values that the path selects, in document order. */
export const select = (path: string, root: Json): ReadonlyArray<Json> => {
  let [values, visits] = [[root as JSONValue], 0]
  for (const segment of parse(path)) {
    const [descends, next] = [String(segment).startsWith(".."), new Array<JSONValue>()]
    const visit = (value: JSONValue) => {
      for (const selector of segment.selectors) {
        const found = selector.resolve(new JSONPathNode(value, [], value))
        if ((visits += 1 + found.length) > mostVisits) throw new Fault('It visits too many values; use ".." less.')
        for (const node of found) next.push(node.value)
      }
      if (descends && typeof value === "object" && value !== null) Object.values(value).forEach(visit)
    }
    values.forEach(visit)
    values = next
  }
  return values as ReadonlyArray<Json>
}

const deepest = 64

/** A number that a double would alter, such as a 64-bit id, becomes a string. */
const exactly = (number: string): string =>
  (/^-?\d+$/.test(number) ? Number.isSafeInteger(Number(number)) : Number.isFinite(Number(number)))
    ? number
    : `"${number}"`

/** Parses JSON, and keeps every number's digits. */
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
    return /^[-\d]/.test(token) ? exactly(token) : token
  })
  return JSON.parse(exact)
}

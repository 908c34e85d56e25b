import type { Shape, ShapeOf } from "./shape.ts"

/** Why a value cannot be taken. */
export class Fault {
  readonly code: string
  readonly message: string

  constructor(code: string, message: string) {
    this.code = code
    this.message = message
  }
}

/** What a shape takes, in words. */
export const expected = (shape: Shape): string => {
  switch (shape.kind) {
    case "number":
      return shape.integer ? "an integer" : "a number"
    case "enum":
      return `${shape.values.length === 1 ? "" : "one of "}${shape.values.map((value) => JSON.stringify(value)).join(", ")}`
    case "union":
      return [...new Set(shape.members.map(expected))].join(" or ")
    case "ref":
      return expected(shape.target())
    case "array":
    case "object":
      return `an ${shape.kind}`
    case "any":
      return "a value"
    case "null":
      return "null"
    default:
      return `a ${shape.kind}`
  }
}

export const wrongType = (shape: Shape): Fault => new Fault("invalid_type", `Expected ${expected(shape)}.`)

/** A number, unless it would have been rounded on its way here. */
export const exactNumber = (value: number): number | Fault =>
  !Number.isFinite(value)
    ? new Fault("invalid_value", "Expected a finite number.")
    : Math.abs(value) > Number.MAX_SAFE_INTEGER
      ? new Fault("invalid_value", "Too large to be held exactly; the limit is 2^53 - 1.")
      : value

/** A text, unless a database would refuse or alter it. */
export const storableText = (value: string): string | Fault =>
  value.includes("\0")
    ? new Fault("invalid_value", "Contains a NUL character (U+0000); remove it.")
    : value.isWellFormed()
      ? value
      : new Fault("invalid_value", "Contains half of a surrogate pair; send the whole character.")

/** The same for JSON text, in which a NUL or half a pair is an escape until the schema parses it. */
export const faultInJsonText = (text: string): Fault | undefined => {
  const unescaped = text.replace(/\\(?:u([\da-f]{4})|.)/gi, (_, hex?: string) =>
    hex ? String.fromCharCode(Number.parseInt(hex, 16)) : " "
  )
  const result = storableText(unescaped)
  return result instanceof Fault ? result : undefined
}

const integerText = /^[+-]?\d+(\.0*)?$/
const numberText = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i

const readNumber = (value: unknown, integer: boolean): number | Fault => {
  const isNumeral = typeof value === "string" && (integer ? integerText : numberText).test(value.trim())
  const number =
    isNumeral || typeof value === "number" || typeof value === "bigint" ? exactNumber(Number(value)) : undefined
  return number === undefined || (integer && typeof number === "number" && !Number.isInteger(number))
    ? new Fault("invalid_type", `Expected ${integer ? "an integer" : "a number"}.`)
    : number
}

const instantText = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d(?::?\d\d)?)?)?$/

// `Date` would take "5" for a day in 2001, roll 30 February over, and read a bare time in the server's zone.
export const readInstant = (value: unknown): string | Fault => {
  const [, day, time, zone] = (typeof value === "string" && instantText.exec(value.trim().toUpperCase())) || []
  if (time && !zone)
    return new Fault("invalid_value", 'The time has no zone; end it with "Z" or an offset such as "+02:00".')
  const text = time ? `${day}T${time}${zone!.length === 3 ? `${zone}:00` : zone}` : day
  const exists = text && !Number.isNaN(Date.parse(text)) && new Date(day!).toISOString().startsWith(day!)
  return exists
    ? text
    : new Fault("invalid_value", 'Expected a date and time that exist, written as "2030-01-31T09:30:00Z".')
}

// These keep every digit, so their text is passed on as it is. Effect would read "" as a BigDecimal of 0.
const readDigits = (value: unknown, integer: boolean): string | Fault => {
  if (typeof value === "string" && (integer ? integerText : numberText).test(value.trim())) {
    return value.trim().replace(integer ? /^\+|\.0*$/g : /^\+/, "")
  }
  const number = readNumber(value, integer)
  return number instanceof Fault ? number : String(number)
}

const readString = (shape: ShapeOf<"string">, value: unknown): string | Fault => {
  if (shape.holds === "instant") return readInstant(value)
  if (shape.holds === "bigint" || shape.holds === "decimal") return readDigits(value, shape.holds === "bigint")
  if (shape.holds) {
    const number = readNumber(value, shape.holds === "integer")
    if (number instanceof Fault) return number
    // Text that the schema allows stays as it is, so that a union sees an exact match.
    return typeof value === "string" && /^-?\d+(\.\d+)?$/.test(value) ? value : String(number)
  }
  if (typeof value === "string") return storableText(value)
  if (Number.isSafeInteger(value)) return String(value)
  return Number.isInteger(value)
    ? new Fault("invalid_type", "Expected a string; put it in quotes, or digits are lost.")
    : wrongType(shape)
}

const spelling = (value: unknown): string | undefined =>
  typeof value === "string" ? value.trim().toLowerCase() : typeof value === "object" ? undefined : String(value)

const readMember = <A>(shape: Shape, values: ReadonlyArray<A>, value: unknown): A | Fault => {
  if (values.includes(value as A)) return value as A
  const given = spelling(value)
  const [match, another] = values.filter((member) => spelling(member) === given)
  if (match !== undefined && another === undefined) return match
  return shape.kind === "enum" ? new Fault("invalid_value", `Expected ${expected(shape)}.`) : wrongType(shape)
}

/** The one reading of a value that a scalar shape allows. */
export const readScalar = (shape: Shape, value: unknown): unknown => {
  switch (shape.kind) {
    case "string":
      return readString(shape, value)
    case "number":
      return readNumber(value, shape.integer)
    case "boolean":
      return readMember(shape, [true, false], value)
    case "enum":
      return readMember(shape, shape.values, value)
    default:
      return value === null ? null : wrongType(shape)
  }
}

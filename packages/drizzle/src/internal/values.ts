import { arrayOidFor, OID } from "@effect/sql-pg/PgTypes"
import { parse as parseArray } from "postgres-array"

type Parser = (text: string) => unknown

const asText: Parser = (text) => text

const parsers = new Map<number, Parser>([
  ...[OID.int2, OID.int4, OID.oid, OID.float4, OID.float8].map((type) => [type, Number] as const),
  [OID.int8, (text) => (Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text))],
  [OID.bool, (text) => text === "t"],
  [OID.json, (text) => JSON.parse(text)],
  [OID.jsonb, (text) => JSON.parse(text)],
  [OID.bytea, (text) => Buffer.from(text.slice(2), "hex")]
])

// Drizzle's columns read arrays of these from their text.
const leftWhole: ReadonlyArray<number> = [OID.numeric, OID.date, OID.timestamp, OID.timestamptz, OID.interval]

const elementOf = new Map(
  Object.values(OID).flatMap((element) => (leftWhole.includes(element) ? [] : [[arrayOidFor(element), element]]))
)

/** Reads a value of a PostgreSQL type, as Drizzle's driver for PGlite would. */
export const parserOf = (type: number): Parser => {
  const element = elementOf.get(type)
  return element === undefined ? (parsers.get(type) ?? asText) : (text) => parseArray(text, parserOf(element))
}

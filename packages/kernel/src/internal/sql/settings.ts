import * as Effect from "effect/Effect"
import { format } from "effect/Formatter"
import type { Transactions } from "../../Transactor.ts"
import type { Statement } from "./interception.ts"

// PostgreSQL lists its own settings, but not an app's, such as `app.tenant`. Their names are gathered from wherever they
// are written: statements, parameters, functions and policies. A word that only looks like one costs nothing, since a
// setting is put back only if it has changed.

export type Query = NonNullable<Transactions["query"]>

/** Settings as they were. `null` stands for one that was not set. */
export interface Settings {
  readonly query: Query
  readonly values: Map<string, string | null>
  readonly catalog: Catalog
}

/** The names in the database's functions and policies. */
interface Catalog {
  readonly all: ReadonlyArray<string>
  /** Those in functions that set something. */
  readonly set: ReadonlyArray<string>
}

/** SQL that may change a setting. PostgreSQL reads this pattern too. */
export const setter: RegExp = /set_config|set\s+(local|session|role)\s|set\s+"?\w+"?\./i

const dottedIn = (text: string): ReadonlyArray<string> =>
  text
    .replaceAll('"', "")
    .split(/[^\p{L}\p{N}_$.]+/u)
    .filter((word) => word.slice(1, -1).includes("."))

export const namesIn = (statements: ReadonlyArray<Statement>): ReadonlyArray<string> =>
  statements.flatMap(([text, params]) => dottedIn(`${text} ${format(params)}`))

const rowsOf = <Row>(query: Query, text: string, param: string) =>
  query(text, [param]) as Effect.Effect<ReadonlyArray<Row>>

// Objects that came with the server have ids under 16384.
const sources = `
  select distinct text from (
    select coalesce(pg_get_function_sqlbody(oid), prosrc) from pg_proc where oid >= 16384
    union all select concat(pg_get_expr(polqual, polrelid), ' ', pg_get_expr(polwithcheck, polrelid)) from pg_policy
  ) as source (text) where text ~* ('current_setting|' || $1::text)`

const readCatalog = (query: Query): Effect.Effect<Catalog> =>
  Effect.map(rowsOf<{ text: string }>(query, sources, setter.source), (rows) => ({
    all: rows.flatMap(({ text }) => dottedIn(text)),
    set: rows.flatMap(({ text }) => (setter.test(text) ? dottedIn(text) : []))
  }))

const named = "select name, current_setting(name, true) as value from json_array_elements_text($1::text::json) as name"

// A savepoint may not make its transaction writable again. Its end does that.
const builtIn = `
  select name, current_setting(name) from pg_settings
  where context in ('user', 'superuser') and name not like 'transaction%'`

const read = (query: Query, text: string, names: Iterable<string>) =>
  Effect.map(
    rowsOf<{ name: string; value: string | null }>(query, text, JSON.stringify([...new Set(names)])),
    (rows) => new Map(rows.map(({ name, value }) => [name, value]))
  )

/** Reads the role, the server's own settings, and those of these names and of the catalog's. */
export const readSettings: (query: Query, names: ReadonlyArray<string>, catalog?: Catalog) => Effect.Effect<Settings> =
  Effect.fnUntraced(function* (query, names, known) {
    const catalog = known ?? (yield* readCatalog(query))
    // The role comes first, so that the others are put back with its rights.
    const all = ["session_authorization", "role", ...names, ...catalog.all]
    return { query, catalog, values: yield* read(query, `${named} union all ${builtIn}`, all) }
  })

/** Reads more settings before they change. Each of `found` that has not met one of them gets its value. */
export const readMore = (found: ReadonlyArray<Settings>, names: ReadonlyArray<string>): Effect.Effect<void> => {
  const unread = names.filter((name) => found[0] && !found[0].values.has(name))
  if (unread.length === 0) return Effect.void
  return Effect.map(read(found[0]!.query, named, unread), (more) => {
    for (const { values } of found) for (const [name, value] of more) if (!values.has(name)) values.set(name, value)
  })
}

const setChanged = `
  select set_config(name, value, true) from json_to_recordset($1::text::json) as wanted (name text, value text)
  where current_setting(name, true) is distinct from value
    and (value is not null or lower(name) not in (select lower(name) from pg_settings))`

/** Sets these values until the transaction ends. `null` brings back the default of an app's setting, and leaves any other. */
export const writeSettings = (query: Query, values: Iterable<readonly [string, string | null]>): Effect.Effect<void> =>
  Effect.asVoid(query(setChanged, [JSON.stringify(Array.from(values, ([name, value]) => ({ name, value })))]))

import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import { fragment, identifier, literal, type Segment } from "effect/sql/Statement"
import { StoreError } from "effect-spec-agents/agent"

// A connection's `search_path` is lost behind a pooler, and is the app's own. So each statement names the schema.

export const checkSchema = (schema: string | undefined): Effect.Effect<void, StoreError> =>
  schema === undefined || (/^[\p{L}\p{N}_-]+$/u.test(schema) && Buffer.byteLength(schema) <= 63)
    ? Effect.void
    : new StoreError({ message: `"${schema}" is no name for a schema. Use up to 63 letters, digits, _ and -.` })

/** One of the store's tables, unless it has its schema already or stands before a column. */
const table = /(?<![\w."])spec_agents_\w+(?![\w.])/g

/** The same client, whose tagged statements find the `spec_agents_*` tables in this schema. */
export const inSchema = (sql: SqlClient, schema: string | undefined): SqlClient => {
  if (schema === undefined) return sql
  const qualify = (segment: Segment): Segment => {
    if (segment._tag === "Literal") return literal(segment.value.replace(table, `"${schema}".$&`), segment.params)
    const isTable = segment._tag === "Identifier" && /^spec_agents_\w+$/.test(segment.value)
    return isTable ? identifier(`${schema}.${segment.value}`) : segment
  }
  const tag = (strings: TemplateStringsArray | string, ...values: Array<unknown>) =>
    typeof strings === "string" ? sql(strings) : sql`${fragment(sql(strings, ...values).segments.map(qualify))}`
  return Object.assign(tag, sql)
}

/** For statements that make tables, indexes and functions by their bare names. It needs an open transaction. */
export const creatingIn =
  (sql: SqlClient, schema: string | undefined) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E | SqlError, R> =>
    schema === undefined
      ? effect
      : Effect.gen(function* () {
          // `if not exists` would need the right to create one all the same.
          const [exists] = yield* sql`select 1 from pg_namespace where nspname = ${schema}`
          if (!exists) yield* sql`create schema ${sql(schema)}`
          const [before] = yield* sql<{ path: string }>`select current_setting('search_path') as path`
          yield* sql`select set_config('search_path', quote_ident(${schema}), true)`
          return yield* Effect.tap(effect, sql`select set_config('search_path', ${before!.path}, true)`)
        })

import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { StoreError } from "effect-spec-agents/agent"
import { queryFailed } from "../query/failure.ts"
import { checkSchema } from "../query/schema.ts"

export interface Wanted {
  readonly schema?: string | undefined
  /** The `?schema=` of the URL, which release 0.1 ignored. */
  readonly urlSchema?: string | undefined
}

// Any later release applies its first two migrations in one transaction.
const isFromFirstRelease = (sql: SqlClient) =>
  sql`select 1 from spec_agents_migrations where id <= 2 having count(*) = count(distinct applied_at)`.pipe(
    Effect.map((rows) => rows.length > 0)
  )

/** The schema that the store's statements must name. It is `undefined` where the search path finds the tables. */
export const locate = (sql: SqlClient, wanted: Wanted): Effect.Effect<string | undefined, StoreError> =>
  Effect.gen(function* () {
    const schema = wanted.schema ?? wanted.urlSchema
    if (schema === undefined) return undefined
    yield* checkSchema(schema)
    const [found] = yield* sql<{ first: string | null; other: string | null; exists: boolean }>`
      with stores as (select * from pg_class where relname = 'spec_agents_migrations')
      select current_schema()::text as first,
        (select nspname::text from stores s join pg_namespace n on n.oid = relnamespace
          where pg_table_is_visible(s.oid) and has_table_privilege(s.oid, 'select')) as other,
        exists (select from stores join pg_namespace n on n.oid = relnamespace where nspname = ${schema})`
    const { first, other, exists } = found!
    if (schema === (other ?? first)) return undefined
    if (exists || other === null) return schema
    if (wanted.schema === undefined && (yield* isFromFirstRelease(sql))) {
      yield* Effect.logInfo(`The store's tables stay in "${other}", where they were made, and not in "${schema}".`)
      return undefined
    }
    yield* Effect.logWarning(`The store in "${schema}" is empty. The one in "${other}" is not used.`)
    return schema
  }).pipe(Effect.catchTag("SqlError", queryFailed))

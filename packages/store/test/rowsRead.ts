import { Effect } from "effect"
import { SqlClient } from "effect/sql/SqlClient"

const rowsRead = SqlClient.use(
  (sql) => sql<{ total: number }>`
  select sum(pg_stat_get_xact_tuples_returned(oid))::float8 as total
  from pg_class where relname like 'spec_agents_%'`
).pipe(Effect.map(([row]) => row!.total))

/** Leaves it to the test when the store's tables are analyzed. Once small ones are, PostgreSQL rightly scans them. */
export const stopAutovacuum = SqlClient.use((sql) =>
  Effect.flatMap(sql`select schemaname, tablename from pg_tables where tablename like 'spec_agents_%'`, (tables) =>
    Effect.forEach(tables, ({ schemaname, tablename }) =>
      sql.unsafe(`alter table "${schemaname}".${tablename} set (autovacuum_enabled = false)`)
    )
  )
)

/** How many rows and index entries of the store's the database reads for an effect. */
export const rowsReadBy = <A, E, R>(effect: Effect.Effect<A, E, R>) =>
  SqlClient.use((sql) =>
    sql.withTransaction(Effect.zipWith(rowsRead, Effect.andThen(effect, rowsRead), (before, after) => after - before))
  )

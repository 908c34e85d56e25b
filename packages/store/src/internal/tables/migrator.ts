import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import { StoreError } from "effect-spec-agents/agent"
import type { MigrationStatus } from "../../Maintenance.ts"
import { explain } from "../query/failure.ts"
import type { Migration } from "./migrations.ts"
import { creatingIn, inSchema } from "../query/schema.ts"
import { transaction } from "../query/statements.ts"

// Effect's `Migrator` accepts a database of a later release, and cannot check without writing.

type Applied = Omit<Migration, "statements">

/** Every release must take this same advisory lock. It spells "specagnt". */
export const lock: bigint = 0x7370_6563_6167_6e74n

/** Waits until no other process is migrating, and keeps them waiting until the transaction ends. */
export const takeTurn = (sql: SqlClient): Effect.Effect<unknown, SqlError> =>
  sql`select 1 from pg_advisory_xact_lock(${lock})`

export const historyTable = `spec_agents_migrations (
  id integer primary key,
  name text not null,
  additive boolean not null,
  applied_at timestamptz not null default now()
)`

const label = ({ id, name }: Applied) => `${id} (${name})`

/** `undefined` before the first start. */
const readApplied = Effect.fnUntraced(function* (sql: SqlClient, schema: string | undefined) {
  const schemas = schema === undefined ? sql`any (current_schemas(false))` : schema
  const [table] =
    yield* sql`select 1 from pg_tables where tablename = ${"spec_agents_migrations"} and schemaname = ${schemas}`
  return (
    table && (yield* inSchema(sql, schema)<Applied>`select id, name, additive from spec_agents_migrations order by id`)
  )
})

const apply = Effect.fnUntraced(function* (sql: SqlClient, missing: ReadonlyArray<Migration>, isFirst: boolean) {
  if (isFirst) yield* sql.unsafe(`create table ${historyTable}`)
  for (const { statements, ...migration } of missing) {
    for (const statement of statements) yield* sql.unsafe(statement).unprepared
    yield* sql`insert into spec_agents_migrations ${sql.insert(migration)}`
  }
})

export const migrationStatus = (
  sql: SqlClient,
  known: ReadonlyArray<Migration>,
  schema: string | undefined
): Effect.Effect<ReadonlyArray<MigrationStatus>, SqlError> =>
  Effect.map(readApplied(sql, schema), (applied = []) => {
    const has = (list: ReadonlyArray<Applied>, id: number) => list.some((migration) => migration.id === id)
    return [
      ...known.map(({ id, name }) => ({ id, name, state: has(applied, id) ? "applied" : "pending" }) as const),
      ...applied
        .filter(({ id }) => !has(known, id))
        .map(({ id, name, additive }) => ({ id, name, state: additive ? "later" : "incompatible" }) as const)
    ]
  })

/** Applies and gives the migrations that the database lacks, all or none. With `migrate: false` it fails if there are any. */
export const runMigrations = (
  sql: SqlClient,
  known: ReadonlyArray<Migration>,
  { migrate, schema }: { readonly migrate: boolean; readonly schema?: string | undefined }
): Effect.Effect<ReadonlyArray<Migration>, StoreError> =>
  Effect.gen(function* () {
    yield* takeTurn(sql)
    const table = yield* readApplied(sql, schema)
    const applied = table ?? []

    const breaking = applied.find(({ id, additive }) => !additive && !known.some((migration) => migration.id === id))
    if (breaking) {
      return yield* new StoreError({
        message: `The database has migration ${label(breaking)} from a later release of effect-spec-agents, and this release cannot work with it. Upgrade the package, or restore a backup from before that migration.`
      })
    }

    const missing = known.filter(({ id }) => !applied.some((migration) => migration.id === id))
    if (missing[0] && !migrate) {
      return yield* new StoreError({
        message: `The database lacks the store's migration ${label(missing[0])}. Run "spec-agents store migrate", apply what "spec-agents store sql" prints, or start the store once with migrate: true, as a role that may create tables.`
      })
    }

    if (missing.length > 0) yield* creatingIn(sql, schema)(apply(sql, missing, !table))
    return missing
  }).pipe(
    transaction(sql),
    Effect.catchTag("SqlError", (cause) =>
      Effect.fail(
        new StoreError({
          message: `The store's tables could not be set up: ${explain(cause)}. It needs PostgreSQL 15 or later, and a role that may create tables or migrate: false on a database that is up to date.`,
          cause
        })
      )
    )
  )

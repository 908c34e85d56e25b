import { makeCompiler } from "@effect/sql-pg/PgClient"
import * as Effect from "effect/Effect"
import * as Reactivity from "effect/reactivity/Reactivity"
import * as SqlClient from "effect/sql/SqlClient"
import * as Stream from "effect/Stream"
import { clusterHistories, type History } from "./clusterTables.ts"
import { migrations } from "./migrations.ts"
import { historyTable, lock } from "./migrator.ts"

const quoted = (text: string) => `'${text.replaceAll("'", "''")}'`

const unless = (condition: string, statements: ReadonlyArray<string>) =>
  `if not exists (select from ${condition}) then\n${statements.map((text) => `  ${text.trim().replace(/;$/, "")};\n`).join("")}end if;`

/** `effect/cluster` has its migrations only as Effects, so they are run on a client that notes what they send. */
const statementsOf = Effect.fnUntraced(
  function* (migration: Effect.Effect<unknown, unknown, SqlClient.SqlClient>) {
    const sent: Array<string> = []
    const note = (text: string) => Effect.sync(() => (sent.push(text), []))
    const connection = {
      execute: note,
      executeRaw: note,
      executeUnprepared: note,
      executeValues: note,
      executeValuesUnprepared: note,
      executeStream: () => Stream.empty
    }
    const sql = yield* SqlClient.make({
      acquirer: Effect.succeed(connection),
      driver: "pg",
      compiler: makeCompiler(),
      spanAttributes: []
    })
    yield* Effect.provideService(migration, SqlClient.SqlClient, sql)
    return sent
  },
  Effect.provide(Reactivity.layer),
  Effect.orDie
)

const clusterSteps = Effect.fnUntraced(function* ({ table, known }: History) {
  const columns = "migration_id integer primary key, created_at timestamptz not null default now(), name text not null"
  const steps = [`create table if not exists ${table} (${columns});`]
  for (const [id, name, load] of known) {
    const record = `insert into ${table} (migration_id, name) values (${id}, ${quoted(name)})`
    steps.push(unless(`${table} where migration_id = ${id}`, [...(yield* statementsOf(Effect.flatten(load))), record]))
  }
  return steps
})

const storeSteps = [
  `create table if not exists ${historyTable};`,
  ...migrations.map(({ id, name, additive, statements }) =>
    unless(`spec_agents_migrations where id = ${id}`, [
      ...statements,
      `insert into spec_agents_migrations (id, name, additive) values (${id}, ${quoted(name)}, ${additive})`
    ])
  )
]

const enter = (schema: string) => [
  unless(`pg_namespace where nspname = ${quoted(schema)}`, [`create schema "${schema}"`]),
  `perform set_config('search_path', '"${schema}"', true);`
]

/** One statement, so that it is atomic whichever tool sends it. It applies what the database lacks. */
export const migrationScript = (schema: string | undefined): Effect.Effect<string> =>
  Effect.map(Effect.flatMap(clusterHistories, Effect.forEach(clusterSteps)), (cluster) =>
    [
      "-- The tables of effect-spec-agents. Migrations that the database already has are skipped.",
      "do $migrations$\ndeclare\n  path_before text := current_setting('search_path');\nbegin",
      `perform pg_advisory_xact_lock(${lock});`,
      ...(schema === undefined ? [] : enter(schema)),
      ...storeSteps,
      ...cluster.flat(),
      "perform set_config('search_path', path_before, true);",
      "end $migrations$;\n"
    ].join("\n\n")
  )

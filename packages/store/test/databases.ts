import { randomUUID } from "node:crypto"
import * as Fs from "node:fs"
import { createRequire } from "node:module"
import * as Path from "node:path"
import { PgClient } from "@effect/sql-pg"
import { PGlite } from "@electric-sql/pglite"
import { Effect, Layer, Redacted, References } from "effect"
import type { SqlClient } from "effect/sql/SqlClient"
import { Transactor } from "effect-spec-agents"
import type { StoreError } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { layerInMemory } from "../src/internal/connection/pglite.ts"

const require = createRequire(import.meta.url)
const { waitForLock } = require("fs-native-extensions") as { waitForLock: (fd: number) => Promise<void> }

/** An empty database's files. Making them is the slow part of a first start, so test files share one cached copy. */
const loadSnapshot = async (): Promise<Blob> => {
  const { version } = JSON.parse(
    Fs.readFileSync(Path.join(require.resolve("@electric-sql/pglite"), "../../package.json"), "utf8")
  )
  const file = Path.join(import.meta.dirname, `../../../node_modules/.cache/pglite-${version}.tar`)
  Fs.mkdirSync(Path.dirname(file), { recursive: true })
  const lock = Fs.openSync(`${file}.lock`, "a")
  try {
    await waitForLock(lock)
    if (!Fs.existsSync(file)) {
      const pglite = await PGlite.create()
      await pglite.exec("checkpoint")
      Fs.writeFileSync(`${file}.new`, new Uint8Array(await (await pglite.dumpDataDir("none")).arrayBuffer()))
      await pglite.close()
      Fs.renameSync(`${file}.new`, file)
    }
  } finally {
    Fs.closeSync(lock)
  }
  return new Blob([Fs.readFileSync(file)])
}

let loading: Promise<Blob> | undefined

/** For PGlite's `loadDataDir`. */
export const snapshot: Effect.Effect<Blob> = Effect.promise(() => (loading ??= loadSnapshot()))

/** The server that tests may create databases on. */
export const serverUrl: string | undefined = process.env.DATABASE_URL || undefined

/** The URL of a new PostgreSQL database, which is dropped with the scope. */
export const throwawayUrl = Effect.suspend(() => {
  const name = `test_${randomUUID().replaceAll("-", "")}`
  const onServer = (statement: string) =>
    PgClient.PgClient.use((sql) => sql.unsafe(statement)).pipe(
      Effect.provide(PgClient.layer({ url: Redacted.make(serverUrl!) })),
      Effect.orDie
    )
  const url = Object.assign(new URL(serverUrl!), { pathname: name }).href
  return Effect.acquireRelease(Effect.as(onServer(`create database ${name}`), url), () =>
    onServer(`drop database ${name} with (force)`)
  )
})

export interface Database {
  readonly name: string
  /** A new, empty database with a store on it. */
  readonly layer: Layer.Layer<Store.Services, StoreError>
  /** A new, empty database without the store's tables. */
  readonly client: Layer.Layer<SqlClient, unknown>
}

const pgliteClient = Layer.unwrap(Effect.map(snapshot, (loadDataDir) => layerInMemory({ loadDataDir }))).pipe(
  Layer.provide(Layer.succeed(References.MinimumLogLevel, "Warn"))
)

export const pglite: Database = {
  name: "PGlite",
  layer: Layer.fresh(Layer.provideMerge(Layer.merge(Store.layerSql(), Transactor.layerSql), pgliteClient)),
  client: Layer.fresh(pgliteClient)
}

export const postgres: Database = {
  name: "PostgreSQL",
  layer: Layer.fresh(Layer.unwrap(Effect.map(throwawayUrl, (url) => Store.layerPostgres({ url })))),
  client: Layer.fresh(Layer.unwrap(Effect.map(throwawayUrl, (url) => PgClient.layer({ url: Redacted.make(url) }))))
}

/** With the store's tables in a schema that is not on the search path. */
export const postgresInSchema: Database = {
  ...postgres,
  name: "PostgreSQL, in a schema",
  layer: Layer.fresh(Layer.unwrap(Effect.map(throwawayUrl, (url) => Store.layerPostgres({ url, schema: "My-Agents" }))))
}

/** PGlite, and PostgreSQL too where `DATABASE_URL` is set. */
export const databases: ReadonlyArray<Database> = serverUrl ? [pglite, postgres] : [pglite]

import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Redacted from "effect/Redacted"
import { SqlClient } from "effect/sql/SqlClient"
import { Transactor } from "effect-spec-agents"
import { AgentStore, Blobs, StoreError } from "effect-spec-agents/agent"
import { loadEmbedded } from "./internal/connection/embeddedLoader.ts"
import { makeApprovals } from "./internal/repositories/approvals.ts"
import { makeAttachments } from "./internal/repositories/attachments.ts"
import { databaseBlobs } from "./internal/repositories/attachmentsBlobs.ts"
import { makeAudit } from "./internal/repositories/audit.ts"
import { makeConversations } from "./internal/repositories/conversations.ts"
import { makeKeys } from "./internal/repositories/keys.ts"
import { layerBeside, Lifeline, ping } from "./internal/connection/lifeline.ts"
import { type Driver, Throwaway } from "./internal/connection/throwaway.ts"
import { makeMaintenance } from "./internal/maintenance/maintenance.ts"
import { migrations } from "./internal/tables/migrations.ts"
import { checkSchema, inSchema } from "./internal/query/schema.ts"
import { locate, type Wanted } from "./internal/tables/location.ts"
import { runMigrations } from "./internal/tables/migrator.ts"
import { makeNotes } from "./internal/repositories/notes.ts"
import { makeOffers } from "./internal/repositories/offers.ts"
import { makeOutbox } from "./internal/repositories/outbox.ts"
import { makeOversight } from "./internal/repositories/oversight.ts"
import { makeRoutines } from "./internal/repositories/routines.ts"
import { makeRuns } from "./internal/repositories/runs.ts"
import { makeSpend } from "./internal/repositories/spend.ts"
import { BeforeStart, Maintenance } from "./Maintenance.ts"

export interface Options {
  /** Whether to bring the store's tables up to date at start-up, which is the default. `false` only checks them. */
  readonly migrate?: boolean | undefined
  /** The PostgreSQL schema of the store's tables. By default the URL's `?schema=`, or else the search path decides. */
  readonly schema?: string | undefined
  /** Where the bytes of attachments are kept, such as `Blobs.folder(path)`. In the database unless set. */
  readonly blobs?: Blobs | undefined
}

export interface PoolOptions extends Options {
  /** The size of the PostgreSQL pool, which the app's own queries share. 10 by default. Leases have one more. */
  readonly maxConnections?: number | undefined
  /**
   * `true` keeps every statement prepared, the app's own too, and `false` none. By default those that store a run
   * are, unless the store finds that it is behind a pooler.
   */
  readonly prepare?: boolean | undefined
}

export interface PostgresOptions extends PoolOptions {
  /** As in `postgres://user:password@host:5432/database`. */
  readonly url: string | Redacted.Redacted
}

export interface EmbeddedOptions extends Options {
  /** The folder that holds the database. Without one it lives in memory, until the Layer is released. */
  readonly dataDir?: string | undefined
}

/** A store with its client and that client's transactions, so that a spec's write commits with its tool result. */
export type Services = AgentStore | Maintenance | SqlClient | Transactor

const layerRepositories = (
  options: Options & Wanted
): Layer.Layer<AgentStore | Maintenance, StoreError, SqlClient | Lifeline> =>
  Layer.unwrap(
    Effect.gen(function* () {
      const [client, lifeline] = [(yield* SqlClient).withoutTransforms(), yield* Lifeline]
      const schema = yield* locate(client, options)
      const [sql, leases] = [inSchema(client, schema), inSchema(lifeline.leases, schema)]
      // A throwaway database begins empty, and takes its files with it.
      const { migrate = true, blobs = databaseBlobs(sql) }: Options = (yield* Throwaway) ? {} : options
      const maintenance = makeMaintenance(sql, blobs, schema)
      const repositories = {
        conversations: makeConversations(sql, blobs),
        runs: makeRuns(sql, leases, lifeline.presence),
        approvals: makeApprovals(sql),
        offers: makeOffers(sql),
        keys: makeKeys(sql, leases),
        notes: makeNotes(sql),
        attachments: makeAttachments(sql, blobs),
        spend: makeSpend(sql),
        audit: makeAudit(sql),
        outbox: makeOutbox(sql),
        oversight: makeOversight(sql),
        routines: makeRoutines(sql),
        connection: sql.transactionService,
        ping: ping(sql),
        hangUp: lifeline.hangUp,
        migrate,
        schema
      }
      const upToDate = runMigrations(sql, migrations, { migrate: false, schema })
      yield* (yield* BeforeStart)({ maintenance, repositories: Effect.as(upToDate, repositories) })
      yield* runMigrations(sql, migrations, { migrate, schema })
      return Layer.merge(AgentStore.layer(Effect.succeed(repositories)), Layer.succeed(Maintenance, maintenance))
    })
  )

/** The store on the app's own PostgreSQL or PGlite client, in tables named `spec_agents_*`. */
export const layerSql = (options: Options = {}): Layer.Layer<AgentStore | Maintenance, StoreError, SqlClient> =>
  Layer.provide(layerRepositories(options), layerBeside())

const onDriver = (load: () => Promise<Driver>, options: Options & Wanted): Layer.Layer<Services, StoreError> =>
  // Fresh, or a second database in the same app would be handed the first one's Transactor.
  Layer.merge(layerRepositories(options), Layer.fresh(Transactor.layerSql)).pipe(
    Layer.provideMerge(Layer.unwrap(Throwaway.use((other) => (other ? Effect.succeed(other) : Effect.promise(load)))))
  )

/**
 * The store on a PostgreSQL server, version 15 or later.
 *
 * ```ts
 * const AppLive = Layer.provideMerge(specs.layer, Store.layerPostgres({ url: "postgres://localhost/shop" }))
 * ```
 */
export const layerPostgres = (options: PostgresOptions): Layer.Layer<Services, StoreError> => {
  const url = Redacted.isRedacted(options.url) ? options.url : Redacted.make(options.url)
  const urlSchema = URL.parse(Redacted.value(url))?.searchParams.get("schema") || undefined
  const load = async () => (await import("./internal/connection/postgres.ts")).layerPool(url, options)
  return onDriver(load, { ...options, urlSchema })
}

/**
 * The store on PGlite, a PostgreSQL inside this process. It locks its folder, and syncs each commit to disk.
 *
 * ```ts
 * const AppLive = Layer.provideMerge(specs.layer, Store.layerEmbedded({ dataDir: ".data" }))
 * ```
 */
export const layerEmbedded = (options: EmbeddedOptions = {}): Layer.Layer<Services, StoreError> =>
  onDriver(async () => Layer.provideMerge(layerBeside(), await loadEmbedded(options.dataDir)), options)

/**
 * The migrations of the store and the cluster as SQL, for the app's own migration tool. It skips those that a database
 * has, and `migrate: false` accepts the database afterwards.
 */
export const migrationSql = ({ schema }: Pick<Options, "schema"> = {}): Effect.Effect<string, StoreError> =>
  checkSchema(schema).pipe(
    Effect.andThen(Effect.promise(() => import("./internal/tables/script.ts"))),
    Effect.flatMap(({ migrationScript }) => migrationScript(schema))
  )

const environment = Config.all({
  url: Config.option(Config.Redacted("DATABASE_URL")),
  dataDir: Config.option(Config.String("DATA_DIR")),
  blobDir: Config.option(Config.String("BLOB_DIR")),
  mode: Config.option(Config.String("NODE_ENV"))
})

/**
 * PostgreSQL at `DATABASE_URL`, or else the embedded store in `DATA_DIR`, or else in `.data`. With
 * `NODE_ENV=production` one of the two must be set. Attachments go to the folder `BLOB_DIR`, if that is set.
 *
 * ```ts
 * const AppLive = Layer.provideMerge(specs.layer, Store.layerConfig())
 * ```
 */
export const layerConfig = (given: PoolOptions = {}): Layer.Layer<Services, StoreError> =>
  Layer.unwrap(
    Effect.gen(function* () {
      const { url, dataDir, blobDir, mode } = yield* Effect.mapError(
        environment,
        (cause) => new StoreError({ message: `The store's settings could not be read: ${cause.message}`, cause })
      )
      const options = { ...given, blobs: given.blobs ?? Option.getOrUndefined(Option.map(blobDir, Blobs.folder)) }
      if (Option.isSome(url)) return layerPostgres({ ...options, url: url.value })
      if (Option.isNone(dataDir) && Option.contains(mode, "production") && !(yield* Throwaway)) {
        return yield* new StoreError({
          message:
            "DATABASE_URL is not set, and NODE_ENV is production. Set it to a PostgreSQL database, or set DATA_DIR to a folder that outlives a deploy to use the embedded store."
        })
      }
      return layerEmbedded({ ...options, dataDir: Option.getOrElse(dataDir, () => ".data") })
    })
  )

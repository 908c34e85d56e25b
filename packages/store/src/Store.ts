import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import type * as Redacted from "effect/Redacted"
import { SqlClient } from "effect/sql/SqlClient"
import { Transactor } from "effect-spec-agents"
import { AgentStore, StoreError } from "effect-spec-agents/agent"
import { makeApprovals } from "./internal/approvals.ts"
import { makeConversations } from "./internal/conversations.ts"
import { makeKeys } from "./internal/keys.ts"
import { migrations } from "./internal/migrations.ts"
import { runMigrations } from "./internal/migrator.ts"
import { makeRuns } from "./internal/runs.ts"
import { makeAudit } from "./internal/audit.ts"
import { makeSpend } from "./internal/spend.ts"
import { makeAttachments } from "./internal/attachments.ts"
import { makeNotes } from "./internal/notes.ts"

export interface Options {
  /** Whether to bring the store's tables up to date at start-up, which is the default. `false` only checks them. */
  readonly migrate?: boolean | undefined
}

export interface PoolOptions extends Options {
  /** The size of the PostgreSQL pool, which the app's own queries share. 10 by default. */
  readonly maxConnections?: number | undefined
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
export type Services = AgentStore | SqlClient | Transactor

/** The store on the app's own PostgreSQL or PGlite client, in tables named `spec_agents_*`. */
export const layerSql = ({ migrate = true }: Options = {}): Layer.Layer<AgentStore, StoreError, SqlClient> =>
  AgentStore.layer(
    Effect.gen(function* () {
      const sql = (yield* SqlClient).withoutTransforms()
      yield* runMigrations(sql, migrations, { migrate })
      return {
        conversations: makeConversations(sql),
        runs: makeRuns(sql),
        approvals: makeApprovals(sql),
        keys: makeKeys(sql),
        notes: makeNotes(sql),
        attachments: makeAttachments(sql),
        spend: makeSpend(sql),
        audit: makeAudit(sql),
        connection: sql.transactionService
      }
    })
  )

const onDriver = (
  load: () => Promise<Layer.Layer<SqlClient, StoreError>>,
  options: Options
): Layer.Layer<Services, StoreError> =>
  // Fresh, or a second database in the same app would be handed the first one's Transactor.
  Layer.merge(layerSql(options), Layer.fresh(Transactor.layerSql)).pipe(
    Layer.provideMerge(Layer.unwrap(Effect.promise(load)))
  )

/** The store on a PostgreSQL server, version 15 or later. */
export const layerPostgres = (options: PostgresOptions): Layer.Layer<Services, StoreError> =>
  onDriver(async () => (await import("./internal/postgres.ts")).layerPool(options.url, options.maxConnections), options)

/** The store on PGlite, a PostgreSQL inside this process. It locks its folder, and syncs each commit to disk. */
export const layerEmbedded = (options: EmbeddedOptions = {}): Layer.Layer<Services, StoreError> =>
  onDriver(
    async () =>
      options.dataDir === undefined
        ? (await import("./internal/pglite.ts")).layerInMemory()
        : (await import("./internal/dataFolder.ts")).layerInFolder(options.dataDir),
    options
  )

const environment = Config.all({
  url: Config.option(Config.Redacted("DATABASE_URL")),
  dataDir: Config.option(Config.String("DATA_DIR")),
  mode: Config.option(Config.String("NODE_ENV"))
})

/**
 * PostgreSQL at `DATABASE_URL`, or else the embedded store in `DATA_DIR`, or else in `.data`. With
 * `NODE_ENV=production` one of the two must be set.
 */
export const layerConfig = (options: PoolOptions = {}): Layer.Layer<Services, StoreError> =>
  Layer.unwrap(
    Effect.gen(function* () {
      const { url, dataDir, mode } = yield* Effect.mapError(
        environment,
        (cause) => new StoreError({ message: `The store's settings could not be read: ${cause.message}`, cause })
      )
      if (Option.isSome(url)) return layerPostgres({ ...options, url: url.value })
      if (Option.isNone(dataDir) && Option.contains(mode, "production")) {
        return yield* new StoreError({
          message:
            "DATABASE_URL is not set, and NODE_ENV is production. Set it to a PostgreSQL database, or set DATA_DIR to a folder that outlives a deploy to use the embedded store."
        })
      }
      return layerEmbedded({ ...options, dataDir: Option.getOrElse(dataDir, () => ".data") })
    })
  )

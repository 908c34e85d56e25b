import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import type * as Stream from "effect/Stream"
import type { Conflict, ServiceValidationError } from "effect-spec-agents"
import { StoreError } from "effect-spec-agents/agent"
import type { Repositories } from "#agent"
import type { Outcome } from "#kernel"
import { noSqlStore } from "./internal/query/failure.ts"

/** Whose records. `tenantId` cannot be forgotten: `undefined` is the owner who has no tenant, not that id in every tenant. */
export interface Whose {
  readonly id: string
  readonly tenantId: string | undefined
}

/** Numbers of rows, by table. */
export type Counts = Readonly<Record<string, number>>

export interface DeleteOptions {
  /** Counts, and deletes nothing. */
  readonly dryRun?: boolean | undefined
  /** How many rows one transaction deletes. 500 unless set. */
  readonly batchSize?: number | undefined
  /** Called after each batch. */
  readonly onProgress?:
    | ((progress: { readonly table: string; readonly done: number; readonly total: number }) => Outcome<void>)
    | undefined
}

export interface PruneOptions extends DeleteOptions {
  readonly olderThan: Duration.Input
}

/** Each one that is given narrows it. With none, every note goes. */
export interface PurgeOptions extends DeleteOptions {
  readonly owner?: Whose | undefined
  readonly agent?: string | undefined
  readonly olderThan?: Duration.Input | undefined
}

export interface MigrationStatus {
  readonly id: number
  readonly name: string
  /** `later` is from a later release and additive, and `incompatible` is from a later release and not. */
  readonly state: "applied" | "pending" | "later" | "incompatible"
}

export interface ExportedRow {
  readonly table: string
  readonly row: Schema.JsonObject
}

type Deleting = Effect.Effect<Counts, StoreError | ServiceValidationError>

/**
 * An operator's work on a SQL store. It sees every owner's records and asks no permission, so keep it off routes.
 *
 * ```ts
 * yield* Maintenance.use((store) => store.pruneRuns({ olderThan: "90 days" }))
 * ```
 */
export class Maintenance extends Context.Service<
  Maintenance,
  {
    /** Applies the migrations that the database lacks, and gives them. It also makes the tables that a `Cluster` needs. */
    readonly migrate: Effect.Effect<ReadonlyArray<MigrationStatus>, StoreError>
    /** Changes nothing, whatever state the database is in. */
    readonly status: Effect.Effect<
      { readonly migrations: ReadonlyArray<MigrationStatus>; readonly rows: Counts },
      StoreError
    >
    /** Deletes old attachments that no conversation refers to, and the contents that no attachment has. */
    readonly pruneAttachments: (options: PruneOptions) => Deleting
    /**
     * Deletes runs that began long ago and have ended, or that nobody has come back to, with their steps, events and
     * approvals. Messages stay. Approvals outside runs that were used or have lapsed go too, and workflow executions
     * that ended long ago, with their agents' conversations. So do old notifications that are dead or have no destination,
     * and routines whose creator has long been gone.
     */
    readonly pruneRuns: (options: PruneOptions) => Deleting
    readonly purgeMemory: (options: PurgeOptions) => Deleting
    /** The tenants in which this id has records. `""` stands for no tenant. It reads whole tables. */
    readonly tenantsOf: (id: string) => Effect.Effect<ReadonlyArray<string>, StoreError>
    /** All that one owner has, row by row. */
    readonly exportOwner: (owner: Whose) => Stream.Stream<ExportedRow, StoreError | ServiceValidationError>
    /** Stops an owner's workflows, and deletes all that they have. `Conflict` if they stored more meanwhile, and while a run of theirs is under way. */
    readonly eraseOwner: (
      owner: Whose,
      options?: DeleteOptions
    ) => Effect.Effect<Counts, StoreError | ServiceValidationError | Conflict>
  }
>()("effect-spec-agents/Maintenance") {
  /** That of the first SQL store in an app's Layer. The store does not migrate, and nothing that needs it starts. */
  static layerOf<A, E, R>(app: Layer.Layer<A, E, R>): Layer.Layer<Maintenance, E | StoreError, R> {
    return Layer.effect(
      Maintenance,
      Effect.map(beforeStart(app), ({ maintenance }) => maintenance)
    )
  }
}

/** A store that has its database, and has not migrated it. */
export interface Unstarted {
  readonly maintenance: Maintenance["Service"]
  /** It fails unless the tables are up to date. */
  readonly repositories: Effect.Effect<Repositories, StoreError>
}

type Wait = (store: Unstarted) => Effect.Effect<void>

/** A store waits for this once it has its database, and before it migrates. */
export const BeforeStart: Context.Reference<Wait> = Context.Reference<Wait>(
  "effect-spec-agents/Maintenance/BeforeStart",
  { defaultValue: () => () => Effect.void }
)

/** Builds an app's Layer as far as its first SQL store, and holds it there. */
export const beforeStart: <A, E, R>(app: Layer.Layer<A, E, R>) => Effect.Effect<Unstarted, E | StoreError, R | Scope> =
  Effect.fnUntraced(function* <A, E, R>(app: Layer.Layer<A, E, R>) {
    const found = yield* Deferred.make<Unstarted, E | StoreError>()
    yield* Layer.build(Layer.fresh(app)).pipe(
      Effect.andThen(Effect.fail(new StoreError({ message: noSqlStore }))),
      Effect.scoped,
      Effect.provideService(BeforeStart, (store) => Effect.andThen(Deferred.succeed(found, store), Effect.never)),
      Deferred.into(found),
      Effect.forkScoped
    )
    return yield* Deferred.await(found)
  })

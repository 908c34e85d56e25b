import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import { isSqlError, type SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"
import * as Stream from "effect/Stream"
import { Conflict, RowSecurity, ServiceValidationError } from "effect-spec-agents"
import type { Blobs, StoreError } from "effect-spec-agents/agent"
import type { DeleteOptions, Maintenance, Whose } from "../Maintenance.ts"
import { readTables, shortName } from "./catalog.ts"
import { migrateCluster } from "./clusterTables.ts"
import { toText } from "./columns.ts"
import { deleteInBatches, type Target } from "./deletion.ts"
import { exportOwner } from "./exportOwner.ts"
import { queryFailed } from "./failure.ts"
import { isOpen } from "./locks.ts"
import { migrations } from "./migrations.ts"
import { migrationStatus, runMigrations } from "./migrator.ts"
import { pruneExecutions } from "./pruneExecutions.ts"
import { count, standalone } from "./statements.ts"

const asStoreError = <E>(error: E | SqlError): Exclude<E, SqlError> | StoreError =>
  isSqlError(error) ? queryFailed(error) : (error as Exclude<E, SqlError>)

const cutoff = (olderThan: Duration.Input): Effect.Effect<number, ServiceValidationError> => {
  const age = Duration.toMillis(olderThan)
  return age >= 0 && Number.isFinite(age)
    ? Effect.map(Clock.currentTimeMillis, (now) => now - age)
    : ServiceValidationError.at(["olderThan"], 'Expected an age, such as "30 days".')
}

/** Deletes under the login role, while the app's `onProgress` keeps the role of its caller. */
const withLoginRole = <A, E>(options: DeleteOptions, work: (options: DeleteOptions) => Effect.Effect<A, E>) =>
  Effect.flatMap(Effect.context<never>(), (context) => {
    const onProgress: DeleteOptions["onProgress"] = (progress) =>
      Effect.provideContext(options.onProgress?.(progress) ?? Effect.void, context)
    return Effect.mapError(RowSecurity.withLoginRole(work({ ...options, onProgress })), asStoreError)
  })

export const makeMaintenance = (sql: SqlClient, blobs: Blobs): Maintenance["Service"] => {
  const upToDate = RowSecurity.withLoginRole(runMigrations(sql, migrations, { migrate: false }))

  // Rows with an empty owner are a tenant's or everyone's.
  const isOwners = ({ id, tenantId = "" }: Whose): Effect.Effect<Fragment, ServiceValidationError> =>
    id === ""
      ? ServiceValidationError.at(["id"], "Expected the id of an owner.")
      : Effect.succeed(sql`tenant_id = ${toText(tenantId)} and owner_id = ${toText(id)}`)

  /** Deletes what `where` picks in each table, given its short name. */
  const deleting = Effect.fnUntraced(function* (
    options: DeleteOptions,
    where: (table: string, isOwned: boolean) => Fragment | undefined
  ) {
    if (options.batchSize !== undefined && !(Number.isSafeInteger(options.batchSize) && options.batchSize > 0)) {
      return yield* ServiceValidationError.at(["batchSize"], "Expected an integer of at least 1.")
    }
    yield* upToDate
    const targets = (yield* RowSecurity.withLoginRole(readTables(sql))).flatMap((table): ReadonlyArray<Target> => {
      const condition = where(shortName(table.name), table.isOwned)
      return condition ? [[table, condition]] : []
    })
    return yield* withLoginRole(options, (options) => deleteInBatches(sql, blobs, targets, options))
  }, Effect.mapError(asStoreError))

  return {
    migrate: runMigrations(sql, migrations, { migrate: true }).pipe(
      Effect.tap(migrateCluster(sql)),
      Effect.map((applied) => applied.map(({ id, name }) => ({ id, name, state: "applied" })))
    ),

    status: Effect.gen(function* () {
      const rows: Record<string, number> = {}
      for (const { name } of (yield* readTables(sql)).toReversed()) {
        rows[shortName(name)] = yield* count(sql, sql`${sql(name)}`)
      }
      return { migrations: yield* migrationStatus(sql, migrations), rows }
    }).pipe(RowSecurity.withLoginRole, Effect.mapError(queryFailed)),

    pruneAttachments: Effect.fnUntraced(function* (options) {
      const isStale = sql`(spec_agents_attachments.created_at <= ${yield* cutoff(options.olderThan)} and not exists (
        select from spec_agents_attachment_uses where attachment_key = spec_agents_attachments.key))`
      const isLeftOver = sql`not exists (
        select from spec_agents_attachments where blob_id = spec_agents_contents.blob_id and not ${isStale})`
      return yield* deleting(options, (table) => ({ attachments: isStale, contents: isLeftOver })[table])
    }),

    pruneRuns: Effect.fnUntraced(function* (options) {
      const before = yield* cutoff(options.olderThan)
      const runs = sql`created_at <= ${before} and not ${isOpen(sql)}`
      const counts = yield* deleting(options, (table) => ({ runs })[table])
      return { ...counts, ...(yield* withLoginRole(options, (options) => pruneExecutions(sql, before, options))) }
    }),

    purgeMemory: Effect.fnUntraced(function* ({ owner, agent, olderThan, ...options }) {
      const notes = sql.and([
        ...(owner === undefined ? [] : [yield* isOwners(owner)]),
        ...(agent === undefined ? [] : [sql`agent = ${toText(agent)}`]),
        ...(olderThan === undefined ? [] : [sql`updated_at <= ${yield* cutoff(olderThan)}`])
      ])
      return yield* deleting(options, (table) => ({ notes })[table])
    }),

    exportOwner: (owner) =>
      Effect.map(Effect.andThen(upToDate, isOwners(owner)), (where) => exportOwner(sql, blobs, where)).pipe(
        Stream.unwrap,
        (rows) => Stream.transformPull(rows, (pull) => Effect.succeed(RowSecurity.withLoginRole(pull))),
        Stream.mapError(asStoreError)
      ),

    eraseOwner: Effect.fnUntraced(function* (owner, options = {}) {
      const [where, now] = [yield* isOwners(owner), yield* Clock.currentTimeMillis]
      yield* upToDate
      // It would go on writing audit records, spend and notes behind the erasure.
      const live = sql`select 1 from spec_agents_runs where ${where} and status = 'running' and lease_until > ${now}`
      if (!options.dryRun && (yield* standalone(live)).length > 0) {
        return yield* new Conflict({ message: "A run of this owner's is under way. Wait for it, or cancel it." })
      }
      return yield* deleting(options, (_, isOwned) => (isOwned ? where : undefined))
    })
  }
}

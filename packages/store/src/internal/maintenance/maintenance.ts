import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import { isSqlError, type SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"
import * as Stream from "effect/Stream"
import { Conflict, RowSecurity, ServiceValidationError } from "effect-spec-agents"
import type { Blobs, StoreError } from "effect-spec-agents/agent"
import { invoke } from "#kernel"
import type { DeleteOptions, Maintenance, Whose } from "../../Maintenance.ts"
import { maskAuditedNotes } from "../tables/auditedNotes.ts"
import { readTables, shortName } from "./catalog.ts"
import { migrateCluster } from "../tables/clusterTables.ts"
import { fromText, toText } from "../query/columns.ts"
import { deleteInBatches, type Target } from "./deletion.ts"
import { afterStopping, pruneExecutions } from "./executions.ts"
import { exportOwner } from "./exportOwner.ts"
import { queryFailed } from "../query/failure.ts"
import { migrations } from "../tables/migrations.ts"
import { migrationStatus, runMigrations } from "../tables/migrator.ts"
import { prunable } from "./prunable.ts"
import { count, standalone } from "../query/statements.ts"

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
      Effect.provideContext(
        invoke(() => options.onProgress?.(progress)),
        context
      )
    return Effect.mapError(RowSecurity.withLoginRole(work({ ...options, onProgress })), asStoreError)
  })

export const makeMaintenance = (sql: SqlClient, blobs: Blobs, schema: string | undefined): Maintenance["Service"] => {
  const upToDate = RowSecurity.withLoginRole(runMigrations(sql, migrations, { migrate: false, schema }))

  // Rows with an empty owner are a tenant's or everyone's.
  const isOwners = ({ id, tenantId = "" }: Whose): Effect.Effect<Fragment, ServiceValidationError> =>
    id === ""
      ? ServiceValidationError.at(["id"], "Expected the id of an owner.")
      : Effect.succeed(sql`tenant_id = ${toText(tenantId)} and owner_id = ${toText(id)}`)

  /** Deletes what `where` picks in each table, given its short name. Unless it is a dry run, `first` comes before. */
  const deleting = Effect.fnUntraced(function* (
    options: DeleteOptions,
    where: (table: string, isOwned: boolean) => Fragment | undefined,
    first: Effect.Effect<unknown, SqlError> = Effect.void
  ) {
    if (options.batchSize !== undefined && !(Number.isSafeInteger(options.batchSize) && options.batchSize > 0)) {
      return yield* ServiceValidationError.at(["batchSize"], "Expected an integer of at least 1.")
    }
    yield* upToDate
    if (!options.dryRun) yield* standalone(first)
    const targets = (yield* RowSecurity.withLoginRole(readTables(sql))).flatMap((table): ReadonlyArray<Target> => {
      const condition = where(shortName(table.name), table.isOwned)
      return condition ? [[table, condition]] : []
    })
    return yield* withLoginRole(options, (options) => deleteInBatches(sql, blobs, targets, options))
  }, Effect.mapError(asStoreError))

  /** One would go on writing audit records, spend and notes behind an erasure. */
  const requireNoLiveRun = Effect.fnUntraced(function* (among: Fragment) {
    const now = yield* Clock.currentTimeMillis
    const live = sql`select 1 from spec_agents_runs where ${among} and status = 'running' and lease_until > ${now}`
    if ((yield* standalone(live)).length === 0) return
    return yield* new Conflict({ message: "A run of this owner's is under way. Wait for it, or cancel it." })
  })

  return {
    migrate: runMigrations(sql, migrations, { migrate: true, schema }).pipe(
      // A deploy step cannot tell whether the app will be a node, so it makes the cluster's tables either way.
      Effect.tap(migrateCluster(sql, schema)),
      Effect.map((applied) => applied.map(({ id, name }) => ({ id, name, state: "applied" })))
    ),

    status: Effect.gen(function* () {
      const rows: Record<string, number> = {}
      for (const { name } of (yield* readTables(sql)).toReversed()) {
        rows[shortName(name)] = yield* count(sql, sql`${sql(name)}`)
      }
      return { migrations: yield* migrationStatus(sql, migrations, schema), rows }
    }).pipe(RowSecurity.withLoginRole, Effect.mapError(queryFailed)),

    pruneAttachments: Effect.fnUntraced(function* (options) {
      const isUnused = sql`(spec_agents_attachments.created_at <= ${yield* cutoff(options.olderThan)} and not exists (
        select from spec_agents_attachment_uses where attachment_key = spec_agents_attachments.key))`
      const isLeftOver = sql`not exists (
        select from spec_agents_attachments where blob_id = spec_agents_contents.blob_id and not ${isUnused})`
      return yield* deleting(options, (table) => ({ attachments: isUnused, contents: isLeftOver })[table])
    }),

    pruneRuns: Effect.fnUntraced(function* (options) {
      const [before, now] = [yield* cutoff(options.olderThan), yield* Clock.currentTimeMillis]
      const { end, rows } = prunable(sql, before, now, options.dryRun ?? false)
      const { approvals, notifications, routines, ...counts } = yield* deleting(options, (table) => rows[table], end)
      return {
        ...counts,
        ...(approvals && { approvals }),
        ...(notifications && { notifications }),
        ...(routines && { routines }),
        ...(yield* withLoginRole(options, (options) => pruneExecutions(sql, before, options)))
      }
    }),

    purgeMemory: Effect.fnUntraced(function* ({ owner, agent, olderThan, ...options }) {
      const whose = owner === undefined ? sql`true` : yield* isOwners(owner)
      const notes = sql.and([
        whose,
        ...(agent === undefined ? [] : [sql`agent = ${toText(agent)}`]),
        ...(olderThan === undefined ? [] : [sql`updated_at <= ${yield* cutoff(olderThan)}`])
      ])
      return yield* deleting(options, (table) => ({ notes })[table], sql`${sql.literal(maskAuditedNotes)} and ${whose}`)
    }),

    tenantsOf: Effect.fnUntraced(
      function* (id) {
        const owned = (yield* readTables(sql)).filter(({ isOwned }) => isOwned)
        const found = yield* Effect.forEach(
          owned,
          ({ name }) =>
            sql<{ tenant_id: string }>`select distinct tenant_id from ${sql(name)} where owner_id = ${toText(id)}`
        )
        return [...new Set(found.flat().map((row) => fromText(row.tenant_id)))].sort()
      },
      (lookup) => standalone(lookup)
    ),

    exportOwner: (owner) =>
      Effect.map(Effect.andThen(upToDate, isOwners(owner)), (where) => exportOwner(sql, blobs, where)).pipe(
        Stream.unwrap,
        (rows) => Stream.transformPull(rows, (pull) => Effect.succeed(RowSecurity.withLoginRole(pull))),
        Stream.mapError(asStoreError)
      ),

    eraseOwner: Effect.fnUntraced(function* (owner, options = {}) {
      const where = yield* isOwners(owner)
      yield* upToDate
      const erase = (options: DeleteOptions) => deleting(options, (_, isOwned) => (isOwned ? where : undefined))
      if (options.dryRun) return yield* erase(options)
      // A workflow's runs stop with it.
      yield* requireNoLiveRun(sql`${where} and master is null`)
      const counts = yield* afterStopping(sql, where, Effect.andThen(requireNoLiveRun(where), erase(options)))
      // In a transaction, contents are deleted only after the commit. New ones would come with an attachment.
      const left = Object.entries(yield* erase({ dryRun: true }))
      if (left.every(([table, count]) => count === 0 || table === "contents")) return counts
      return yield* new Conflict({
        message: "More was stored for this owner during the erasure. Shut them out, and erase again."
      })
    })
  }
}

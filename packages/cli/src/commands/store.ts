import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { Stdio } from "effect/Stdio"
import * as Stream from "effect/Stream"
import { type KernelError, NotFound } from "effect-spec-agents"
import { StoreError } from "effect-spec-agents/agent"
import {
  type Counts,
  type DeleteOptions,
  Maintenance,
  type MigrationStatus,
  Store,
  type Whose
} from "effect-spec-agents/store"
import { printable } from "#kernel"
import { appFailure, Failure, kernelFailure, usageFailure } from "../internal/failure.ts"
import { optional, toggle } from "../internal/flags.ts"
import { write, writeJson } from "../internal/output.ts"
import { type Session, start, type Subcommand } from "../internal/session.ts"

type Work = Effect.Effect<void, Failure | KernelError | StoreError, Stdio>

/** Works on the app's own store, without migrating it or starting the rest of the app. */
const withStore = (session: Session, work: (store: Maintenance["Service"]) => Work) =>
  session.app.pipe(
    Effect.flatMap((app) => start(Maintenance.layerOf(app.layer))),
    Effect.flatMap((services) => work(Context.get(services, Maintenance))),
    Effect.mapError((error) =>
      error instanceof Failure ? error : error instanceof StoreError ? appFailure(error.message) : kernelFailure(error)
    ),
    Effect.scoped
  )

// No "m", which would be months to some and minutes to others.
const units = new Map(Object.entries({ h: 1, hour: 1, d: 24, day: 24, w: 168, week: 168 }))

const olderThan = (description: string) =>
  Flag.String("older-than").pipe(
    Flag.filterMap(
      (text) => {
        const [, count, unit = ""] = /^(\d{1,6}) ?([a-z]+?)s?$/.exec(text.trim().toLowerCase()) ?? []
        return Option.map(Option.fromUndefinedOr(units.get(unit)), (hours) => Duration.hours(hours * Number(count)))
      },
      () => "an age in hours, days or weeks, such as 12h, 30d or 4w"
    ),
    Flag.withMetavar("AGE"),
    Flag.withDescription(description)
  )

const dryRun = toggle("dry-run", "Count what would be deleted, and delete nothing")
const tenantId = optional("tenant", "The owner's tenant, where the app has tenants")
const owner = { id: Argument.String("owner").pipe(Argument.withDescription("The principal's id")), tenantId }

/** Writes to standard error, at most once a second. */
const makeProgress = Effect.map(Effect.context<Stdio>(), (services) => {
  let last = -Infinity
  return Effect.fnUntraced(function* (line: string) {
    const now = yield* Clock.currentTimeMillis
    if (now - last < 1000) return
    last = now
    yield* Effect.provideContext(write(`${line}\n`, "stderr"), services)
  })
})

const table = (counts: Counts): string => {
  const width = Math.max(...Object.keys(counts).map((name) => name.length))
  return Object.entries(counts)
    .map(([name, count]) => `  ${name.padEnd(width)}  ${count}\n`)
    .join("")
}

const lines = (migrations: ReadonlyArray<MigrationStatus>): string =>
  migrations.map(({ id, name, state }) => `Migration ${id} (${name}): ${state}\n`).join("")

/** Without `--tenant`, an owner who has one would match nothing, and that must not pass for done. */
const requireTenant = Effect.fnUntraced(function* (store: Maintenance["Service"], whose: Whose | undefined) {
  if (!whose || whose.tenantId !== undefined) return
  const tenants = yield* store.tenantsOf(whose.id)
  if (tenants.length === 0 || tenants.includes("")) return
  const some = tenants.slice(0, 5).map((tenant) => JSON.stringify(tenant))
  return yield* new NotFound({
    message: `All that ${JSON.stringify(whose.id)} has is in a tenant, so nothing was done. The command needs --tenant, with one of: ${some.join(", ")}${tenants.length > 5 ? ", …" : "."}`
  })
})

const deleting = (
  session: Session,
  dryRun: boolean,
  operation: (store: Maintenance["Service"], options: DeleteOptions) => Effect.Effect<Counts, KernelError | StoreError>
) =>
  withStore(
    session,
    Effect.fnUntraced(function* (store) {
      const progress = yield* makeProgress
      const rows = yield* operation(store, {
        dryRun,
        onProgress: ({ table, done, total }) => (done < total ? progress(`${table}: ${done} of ${total}`) : Effect.void)
      })
      const text = Object.values(rows).some((count) => count > 0)
        ? `${dryRun ? "Would delete" : "Deleted"}:\n${table(rows)}`
        : "Nothing matches, so nothing was deleted.\n"
      yield* session.json ? writeJson({ dryRun, rows }, true) : write(text)
    })
  )

const migrate = (session: Session) =>
  Command.make("migrate", {}, () =>
    withStore(session, (store) =>
      Effect.flatMap(store.migrate, (migrations) =>
        session.json ? writeJson({ migrations }, true) : write(lines(migrations) || "The store is up to date.\n")
      )
    )
  ).pipe(Command.withDescription("Bring the store's tables up to date"))

const sql = Command.make(
  "sql",
  { schema: optional("schema", "The PostgreSQL schema of the store's tables") },
  (options) =>
    Store.migrationSql(options).pipe(
      Effect.mapError((error) => usageFailure(error.message)),
      Effect.flatMap(write)
    )
).pipe(Command.withDescription("Print the migrations as SQL, for your own migration tool"))

const status = (session: Session) =>
  Command.make("status", {}, () =>
    withStore(session, (store) =>
      Effect.flatMap(store.status, (status) =>
        session.json ? writeJson(status, true) : write(lines(status.migrations) + table(status.rows))
      )
    )
  ).pipe(Command.withDescription("Show the migrations, and the rows in each table"))

const pruneAttachments = (session: Session) =>
  Command.make(
    "prune-attachments",
    { dryRun, olderThan: Flag.withDefault(olderThan("Keep newer uploads (default: 1d)"), Duration.days(1)) },
    ({ dryRun, olderThan }) =>
      deleting(session, dryRun, (store, options) => store.pruneAttachments({ ...options, olderThan }))
  ).pipe(Command.withDescription("Delete the attachments that no conversation refers to"))

const pruneRuns = (session: Session) =>
  Command.make("prune-runs", { dryRun, olderThan: olderThan("Keep runs that began since") }, ({ dryRun, olderThan }) =>
    deleting(session, dryRun, (store, options) => store.pruneRuns({ ...options, olderThan }))
  ).pipe(Command.withDescription("Delete ended and abandoned runs, whose messages stay, and ended workflow executions"))

const purgeMemory = (session: Session) =>
  Command.make(
    "purge-memory",
    {
      dryRun,
      id: optional("owner", "Only this principal's notes"),
      tenantId,
      agent: optional("agent", "Only this agent's notes"),
      age: Flag.optional(olderThan("Only notes that have not been written for this long")),
      all: toggle("all", "Every note of every owner")
    },
    ({ dryRun, id, tenantId, agent, age, all }) => {
      if (tenantId !== undefined && id === undefined) return usageFailure("--tenant needs --owner.")
      if (all === (id !== undefined || agent !== undefined || Option.isSome(age))) {
        return usageFailure("Say which notes: any of --owner, --agent and --older-than, or else --all.")
      }
      const which = { owner: id === undefined ? id : { id, tenantId }, agent, olderThan: Option.getOrUndefined(age) }
      return deleting(session, dryRun, (store, options) =>
        Effect.andThen(requireTenant(store, which.owner), store.purgeMemory({ ...options, ...which }))
      )
    }
  ).pipe(Command.withDescription("Delete the notes that agents keep"))

const exportOwner = (session: Session) =>
  Command.make("export", owner, (whose) =>
    withStore(
      session,
      Effect.fnUntraced(function* (store) {
        const progress = yield* makeProgress
        yield* requireTenant(store, whose)
        let count = 0
        yield* store.exportOwner(whose).pipe(
          Stream.mapArray((rows) => {
            count += rows.length
            return [printable(rows.map((row) => `${JSON.stringify(row)}\n`).join(""))]
          }),
          Stream.tap(() => (count >= 1000 ? progress(`${count} rows`) : Effect.void)),
          Stream.run((yield* Stdio).stdout()),
          Effect.catchTag("PlatformError", ({ reason }) =>
            appFailure(`The export is not whole: it could not be written. ${reason.cause ?? reason.message}`)
          )
        )
        yield* write(`Exported ${count} rows.\n`, "stderr")
      })
    )
  ).pipe(Command.withDescription("Print all that one owner has, as lines of JSON"))

const erase = (session: Session) =>
  Command.make("erase", { ...owner, dryRun }, ({ dryRun, ...whose }) =>
    deleting(session, dryRun, (store, options) =>
      Effect.andThen(requireTenant(store, whose), store.eraseOwner(whose, options))
    )
  ).pipe(Command.withDescription("Delete all that one owner has"))

/** An operator's commands. They ask no permission: whoever can run them can reach the database. */
export const store = (session: Session): Subcommand<"store"> =>
  Command.make("store").pipe(
    Command.withDescription("Migrate, inspect and prune the store, and export or erase an owner"),
    Command.withSubcommands([
      migrate(session),
      sql,
      status(session),
      pruneAttachments(session),
      pruneRuns(session),
      purgeMemory(session),
      exportOwner(session),
      erase(session)
    ])
  )

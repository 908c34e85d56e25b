import { randomBytes } from "node:crypto"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { layerSmallPool } from "#store"
import { failingAs } from "../failure.ts"
import { undoChanges } from "./changeLog.ts"
import { connect, type Copier, type Copy } from "./copy.ts"

const prefix = "spec_agents_eval_"

/** After this long, a database is taken to be left by a process that was killed. */
const abandonedMillis = Duration.toMillis("1 day")

const urlOf = (server: string, database: string) => {
  const url = new URL(server)
  url.pathname = database
  // The driver would prefer these to the path.
  for (const parameter of ["dbname", "database"]) url.searchParams.delete(parameter)
  return url.href
}

/**
 * Each copy is a database of its own on the app's server, whose own database is only the place to make them from.
 * Dropping one forces a checkpoint, so one that can be put back as it was is used again.
 */
export const onPostgres = (appUrl: string, adminUrl: string): Copier =>
  Effect.fnUntraced(function* (fill) {
    const server = yield* failingAs("The eval found no database server")(connect(layerSmallPool(adminUrl)))
    const made = new Set<string>()
    const drop = (name: string) =>
      server`drop database if exists ${server(name)} with (force)`.pipe(
        Effect.map(() => made.delete(name)),
        Effect.ignore({ log: "Error" })
      )
    const appRole = decodeURIComponent(URL.parse(appUrl)?.username ?? "")
    const isOtherRole = appRole !== "" && appUrl !== adminUrl

    const newName = Effect.map(Clock.currentTimeMillis, (now) => `${prefix}${now}_${randomBytes(6).toString("hex")}`)

    yield* Effect.addFinalizer(() => Effect.forEach([...made], drop))

    const create = Effect.fnUntraced(
      function* (template: string) {
        const name = yield* newName
        yield* server`create database ${server(name)} template ${server(template)}`
        made.add(name)
        if (isOtherRole) yield* server`grant create on database ${server(name)} to ${server(appRole)}`
        return name
      },
      Effect.uninterruptible,
      failingAs("A throwaway database could not be made. Give the role CREATEDB, or set the suite's adminUrl")
    )

    const open = Effect.fnUntraced(function* (name: string) {
      const urls = { app: urlOf(appUrl, name), admin: urlOf(adminUrl, name) }
      return {
        driver: layerSmallPool(urls.app),
        urls,
        admin: yield* connect(layerSmallPool(urls.admin))
      } satisfies Copy
    }, failingAs("A throwaway database could not be opened"))

    const abandoned = yield* server<{ name: string }>`
      select datname::text as name from pg_database
      where pg_get_userbyid(datdba) = current_user
        and substring(datname::text from ${`^${prefix}(\\d{13})_[0-9a-f]{12}$`}::text)::float8
          < ${(yield* Clock.currentTimeMillis) - abandonedMillis}`.pipe(failingAs("The databases could not be listed"))
    for (const { name } of abandoned) yield* drop(name)

    const origin = yield* create("template1")
    // PostgreSQL copies a database only while nobody is connected to it.
    yield* Effect.gen(function* () {
      const copy = yield* open(origin)
      if (isOtherRole) {
        const grant = copy.admin`grant create on schema public to ${copy.admin(appRole)}`
        yield* failingAs("A throwaway database could not be opened")(grant)
      }
      yield* fill(copy)
    }).pipe(Effect.scoped)

    const idle: Array<string> = []
    // The new name shuts out any client that outlives its trial. One that is still connected makes this fail.
    const keep = Effect.fnUntraced(function* (used: string) {
      const name = yield* newName
      yield* server`alter database ${server(used)} rename to ${server(name)}`
      made.delete(used)
      made.add(name)
      idle.push(name)
    })
    const take = Effect.suspend(() => (idle.length > 0 ? Effect.succeed(idle.pop()!) : create(origin)))

    return Effect.gen(function* () {
      let isAsNew = false
      const name = yield* Effect.acquireRelease(take, (used) =>
        isAsNew ? Effect.catch(keep(used), () => drop(used)) : drop(used)
      )
      const copy = yield* open(name)
      yield* Effect.addFinalizer((exit) =>
        Exit.hasInterrupts(exit) ? Effect.void : Effect.map(undoChanges(copy.admin), (isUndone) => (isAsNew = isUndone))
      )
      return copy
    })
  })

import { randomBytes } from "node:crypto"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { layerSmallPool } from "#store"
import { failingAs } from "../failure.ts"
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

/** Each copy is a database of its own on the app's server. The app's own database is only the place to make them from. */
export const onPostgres = (appUrl: string, adminUrl: string): Copier =>
  Effect.fnUntraced(function* (fill) {
    const server = yield* failingAs("The eval found no database server")(connect(layerSmallPool(adminUrl)))
    const drop = (name: string) =>
      Effect.ignore(server`drop database if exists ${server(name)} with (force)`, { log: "Error" })
    const appRole = decodeURIComponent(URL.parse(appUrl)?.username ?? "")
    const isOtherRole = appRole !== "" && appUrl !== adminUrl

    const create = Effect.fnUntraced(function* (template: string) {
      const name = `${prefix}${yield* Clock.currentTimeMillis}_${randomBytes(6).toString("hex")}`
      yield* Effect.acquireRelease(server`create database ${server(name)} template ${server(template)}`, () =>
        drop(name)
      )
      if (isOtherRole) yield* server`grant create on database ${server(name)} to ${server(appRole)}`
      return name
    }, failingAs("A throwaway database could not be made. Give the role CREATEDB, or set the suite's adminUrl"))

    const open = Effect.fnUntraced(function* (name: string) {
      const urls = { app: urlOf(appUrl, name), admin: urlOf(adminUrl, name) }
      const admin = yield* connect(layerSmallPool(urls.admin))
      if (isOtherRole) yield* admin`grant create on schema public to ${admin(appRole)}`
      return { driver: layerSmallPool(urls.app), urls, admin } satisfies Copy
    }, failingAs("A throwaway database could not be opened"))

    const abandoned = yield* server<{ name: string }>`
      select datname::text as name from pg_database
      where pg_get_userbyid(datdba) = current_user
        and substring(datname::text from ${`^${prefix}(\\d{13})_[0-9a-f]{12}$`}::text)::float8
          < ${(yield* Clock.currentTimeMillis) - abandonedMillis}`.pipe(failingAs("The databases could not be listed"))
    for (const { name } of abandoned) yield* drop(name)

    const origin = yield* create("template1")
    // PostgreSQL copies a database only while nobody is connected to it.
    yield* Effect.scoped(Effect.flatMap(open(origin), fill))
    return Effect.flatMap(create(origin), open)
  })

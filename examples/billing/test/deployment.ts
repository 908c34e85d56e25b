import { randomUUID } from "node:crypto"
import { Context, Effect, Layer } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Store } from "effect-spec-agents/store"
import { pglite, serverUrl, throwawayUrl } from "../../../packages/store/test/databases.ts"
import { pgbouncer, pooled } from "../../../packages/store/test/pgbouncer.ts"
import { admit, migrate } from "../src/Migration.ts"

/** The tables' owner, who sees every tenant. Tests arrange and check rows through it. */
export class Owner extends Context.Service<Owner, SqlClient>()("billing/Owner") {}

/** Where the app connects on PostgreSQL. */
export class AppUrl extends Context.Service<AppUrl, string>()("billing/AppUrl") {}

/** A new database that its owner has migrated, and a login role that owns nothing, behind PgBouncer. */
export const onPostgres = Layer.effectContext(
  Effect.gen(function* () {
    if (!serverUrl) return yield* Effect.die(new Error("PGBOUNCER is set, so set DATABASE_URL to a superuser's too."))
    const connect = (url: string) =>
      Effect.map(Layer.build(Layer.fresh(Store.layerPostgres({ url }))), Context.get(SqlClient))
    const [login, password] = [`billing_app_${randomUUID().slice(0, 8)}`, randomUUID()]
    const ownerUrl = yield* throwawayUrl
    const sql = yield* connect(ownerUrl)
    yield* Effect.acquireRelease(sql.unsafe(`create role ${login} login noinherit password '${password}'`), () =>
      Effect.orDie(Effect.andThen(sql`drop owned by ${sql(login)}`, sql`drop role ${sql(login)}`))
    )
    yield* Effect.provideService(Effect.andThen(migrate, admit(login)), SqlClient, sql)
    const url = yield* pooled(Object.assign(new URL(ownerUrl), { username: login, password }).href)
    return Context.add(Context.make(Owner, sql), AppUrl, url)
  })
)

/** That deployment where `PGBOUNCER` is set, and the embedded store elsewhere. */
export const database: Layer.Layer<Store.Services | Owner, unknown> = pgbouncer
  ? Layer.provideMerge(Layer.unwrap(AppUrl.useSync((url) => Store.layerPostgres({ url, migrate: false }))), onPostgres)
  : Layer.provideMerge(Layer.effect(Owner, SqlClient), pglite.layer)

export const isPooled = pgbouncer !== undefined

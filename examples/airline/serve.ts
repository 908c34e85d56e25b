import { randomBytes } from "node:crypto"
import { Config, Console, Effect, Layer, Option, Redacted } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Authentication, RunsApi, Server } from "effect-spec-agents/http"
import { Store } from "effect-spec-agents/store"
import { Claims } from "./src/Access.ts"
import * as Airline from "./src/Airline.ts"
import { ModelLive, runMain } from "./src/Main.ts"
import { staffId } from "./src/Sample.ts"

/** A secret for this process alone, with tokens to try it by. */
const throwawaySecret = Effect.gen(function* () {
  const secret = Redacted.make(randomBytes(32).toString("hex"))
  const sql = yield* SqlClient
  const customers = yield* sql<{ sub: string }>`select user_id as sub from users order by user_id limit 2`
  yield* Console.log("AIRLINE_JWT_SECRET is not set. These bearer tokens last a day, or until the server stops:")
  for (const claims of [...customers.map(({ sub }) => ({ sub, role: "customer" })), { sub: staffId, role: "staff" }]) {
    const token = yield* Authentication.signJwt(secret, claims, { expiresIn: "1 day" })
    yield* Console.log(`  ${claims.sub} (${claims.role}): ${token}`)
  }
  return secret
})

const AuthenticationLive = Layer.unwrap(
  Effect.gen(function* () {
    const given = yield* Config.option(Config.Redacted("AIRLINE_JWT_SECRET"))
    const secret = Option.isSome(given) ? given.value : yield* throwawaySecret
    return Authentication.layerJwt({ secret, claims: Claims })
  })
)

// Layers are built from the bottom up, so nothing listens, /health included, until the data is in.
Server.layer(RunsApi.layer([Airline.Desk])).pipe(
  Layer.provide(AuthenticationLive),
  Layer.provide(Airline.layerConfig),
  Layer.provide(Store.layerConfig()),
  Layer.provide(ModelLive),
  Layer.launch,
  Effect.catchTag("ServeError", ({ cause }) =>
    Effect.fail({ message: `The server could not listen: ${cause}. Set another HOST or PORT.` })
  ),
  runMain
)

import { randomBytes } from "node:crypto"
import { Config, Console, Effect, Layer, Option, Redacted } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { PrincipalResolver } from "effect-spec-agents/agent"
import { SignInLinks } from "effect-spec-agents/console"
import { Authentication } from "effect-spec-agents/http"
import { Claims } from "./Access.ts"
import { staffId } from "./Sample.ts"

/** A secret for this process alone, with tokens to try it by. */
const throwawaySecret = Effect.gen(function* () {
  const secret = Redacted.make(randomBytes(32).toString("hex"))
  const sql = yield* SqlClient
  const customers = yield* sql<{ sub: string }>`select user_id as sub from users order by user_id limit 2`
  yield* Console.log("AIRLINE_JWT_SECRET is not set. These bearer tokens last a day, or until the server stops:")
  for (const claims of [...customers.map(({ sub }) => ({ sub, role: "customer" })), { sub: staffId, role: "staff" }]) {
    const token = yield* Authentication.signJwt(secret, claims, { expiresIn: "1 day" })
    yield* Console.log(`  ${claims.sub} (${claims.role}): ${token}`)
    yield* SignInLinks.offer({ name: `${claims.sub} (${claims.role})`, token })
  }
  for (const { sub } of customers.slice(0, 1)) {
    const token = yield* Authentication.signJwt(secret, { sub, role: "customer", aud: "mcp" }, { expiresIn: "1 day" })
    yield* Console.log(`  ${sub} (for an MCP client; it opens /mcp alone): ${token}`)
  }
  return secret
})

/** Who a run's owner is now, for a run that goes on by itself. The airline lists its customers and one supervisor. */
export const ResolverLive = PrincipalResolver.layer(
  Effect.fnUntraced(function* (who) {
    if (who.id === staffId) return { principal: { ...who, role: "staff" } }
    const sql = yield* SqlClient
    const [customer] = yield* sql`select 1 from users where user_id = ${who.id}`
    return customer && { principal: { ...who, role: "customer" } }
  })
)

/** Bearer tokens signed with `AIRLINE_JWT_SECRET`. */
export const AuthenticationLive = Layer.unwrap(
  Effect.gen(function* () {
    const given = yield* Config.option(Config.Redacted("AIRLINE_JWT_SECRET"))
    if (Option.isSome(given)) yield* Effect.log("For links to the console, run: npm run -s airline:sign-in")
    const secret = Option.isSome(given) ? given.value : yield* throwawaySecret
    return Authentication.layerJwt({ secret, claims: Claims })
  })
)

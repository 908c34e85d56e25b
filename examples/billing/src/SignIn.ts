import { randomBytes } from "node:crypto"
import { Config, Effect, Layer, Option, Redacted, Schema } from "effect"
import { SignInLinks } from "effect-spec-agents/console"
import { Authentication } from "effect-spec-agents/http"

const claims = Schema.Struct({ tenantId: Schema.NonEmptyString, role: Schema.Literals(["clerk", "manager"]) })

const sampleMembers = ["acme", "globex"].flatMap((tenantId) => [
  { sub: "sam", tenantId, role: "clerk" },
  { sub: "maya", tenantId, role: "manager" }
])

/** A token for each of the sample's members, which lasts an hour. */
export const signIns = (secret: Redacted.Redacted<string>) =>
  Effect.forEach(sampleMembers, (member) =>
    Effect.map(Authentication.signJwt(secret, member), (token) => ({
      name: `${member.sub} (${member.role} at ${member.tenantId})`,
      token
    }))
  )

/** A secret for this process alone, with links to try it by. */
const throwawaySecret = Effect.gen(function* () {
  const secret = Redacted.make(randomBytes(32).toString("hex"))
  yield* Effect.forEach(yield* signIns(secret), SignInLinks.offer)
  return secret
})

/** Bearer tokens signed with `JWT_SECRET`. */
export const AuthenticationLive = Layer.unwrap(
  Effect.gen(function* () {
    const given = yield* Config.option(Config.Redacted("JWT_SECRET"))
    return Authentication.layerJwt({ secret: Option.isSome(given) ? given.value : yield* throwawaySecret, claims })
  })
)

import * as Clock from "effect/Clock"
import * as Mac from "effect/crypto/Mac"
import * as SecureRandom from "effect/crypto/SecureRandom"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Base64Url from "effect/encoding/Base64Url"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as Jwk from "effect/jose/Jwk"
import * as Jwt from "effect/jose/Jwt"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { NotPermitted, Principal } from "effect-spec-agents"

/** Where a caller arrives. Every route but the MCP endpoint is "http". */
export type Surface = "http" | "mcp" | "cli"

export interface TokenOptions {
  /** The claims that become attributes of the principal. A token that does not fit is refused. */
  readonly claims?: Schema.Codec<object, unknown> | undefined
  /** If set, a token's `iss` must be this. */
  readonly issuer?: string | undefined
  /** If set, a token's `aud` must include this. */
  readonly audience?: string | undefined
  /**
   * If set, MCP asks for this `aud` in place of `audience`. A token that has it opens nothing else, and neither does one
   * whose `aud` is "mcp" or ends in "/mcp".
   */
  readonly mcpAudience?: string | undefined
}

/** A secret, URL, issuer or audience cannot be used. The message says which, and the cure. */
export class AuthenticationSetupError extends Schema.TaggedError<AuthenticationSetupError>()(
  "AuthenticationSetupError",
  { message: Schema.String }
) {}

type Verify = (
  claims: Schema.Codec<object, unknown>,
  token: string,
  policy: Jwt.VerifyOptions
) => Effect.Effect<Jwt.Verified<object>, Jwt.JwtError>

export interface Authenticator {
  readonly issuer: string | undefined
  readonly authenticate: (request: HttpServerRequest, surface: Surface) => Effect.Effect<Principal, NotPermitted>
}

const refuse = (message: string) => Effect.fail(new NotPermitted({ message, unauthenticated: true }))

const explain = (error: Jwt.JwtError) => {
  if (error._tag === "SchemaError") return refuse(`The token's claims do not fit: ${error.message}`)
  const { reason } = error
  // The token may be good, and a 401 would make its holder throw it away.
  if (reason._tag === "KeySetUnavailable") return Effect.die(error)
  if (reason._tag !== "ClaimValidationFailed") return refuse("The token is not valid.")
  return refuse(
    reason.reason === "expired"
      ? "The token has expired."
      : `The token's "${reason.claim}" is ${reason.reason === "missing" ? "missing" : "not accepted"}.`
  )
}

export const bearer = (
  { claims = Schema.Struct({}), issuer, audience, mcpAudience }: TokenOptions,
  verify: Verify
): Authenticator => {
  const policy: Jwt.VerifyOptions = { issuer, audience, requiredClaims: ["sub", "exp"] }
  const mcpPolicy = { ...policy, audience: mcpAudience ?? audience }
  const isForMcp = (aud: string) => aud === mcpAudience || /(^|\/)mcp\/?$/.test(aud)
  // An empty Struct keeps every key, and no claim may reach the principal unnamed.
  const named = "fields" in claims && Object.keys(claims.fields as object).length === 0 ? undefined : claims
  return {
    issuer,
    authenticate: ({ headers: { authorization } }, surface) => {
      if (authorization === undefined) return Effect.succeed(Principal.anonymous)
      const token = /^bearer +(\S+)$/i.exec(authorization)?.[1]
      if (token === undefined) return refuse('The Authorization header must be "Bearer" and a token.')
      return Effect.matchEffect(verify(claims, token, surface === "mcp" ? mcpPolicy : policy), {
        onFailure: explain,
        onSuccess: ({ claims, registeredClaims: { sub, aud = [] } }) =>
          // A model holds such a token. Elsewhere it would decide its user's approvals, and read hidden fields.
          surface !== "mcp" && [aud].flat().some(isForMcp)
            ? refuse('The token is for MCP alone, as its "aud" says. Use one with another audience here.')
            : Effect.succeed({ ...(named && claims), id: sub! })
      })
    }
  }
}

const hmac = Layer.provide(Mac.layerWebCrypto, SecureRandom.layerWebCrypto)

const keyOf = (secret: Redacted.Redacted<string>) =>
  Effect.mapError(
    Jwk.importSecret(Redacted.make({ kty: "oct", k: Base64Url.encode(Redacted.value(secret)) }), "HS256"),
    () =>
      new AuthenticationSetupError({
        message: "The JWT secret is under 32 bytes; make one with `openssl rand -hex 32`."
      })
  )

export const withSecret = (
  options: TokenOptions & { readonly secret: Redacted.Redacted<string> }
): Effect.Effect<Authenticator, AuthenticationSetupError> =>
  Effect.gen(function* () {
    const [key, mac] = [yield* keyOf(options.secret), yield* Mac.Mac]
    return bearer(options, (claims, token, policy) =>
      Effect.provideService(Jwt.verify(claims, token, key, policy), Mac.Mac, mac)
    )
  }).pipe(Effect.provide(hmac))

export const sign = (
  secret: Redacted.Redacted<string>,
  claims: Schema.JsonObject,
  expiresIn: Duration.Input
): Effect.Effect<string, AuthenticationSetupError> =>
  Effect.gen(function* () {
    const exp = Math.ceil(((yield* Clock.currentTimeMillis) + Duration.toMillis(expiresIn)) / 1000)
    return Redacted.value(yield* Effect.orDie(Jwt.sign(Schema.JsonObject, { exp, ...claims }, yield* keyOf(secret))))
  }).pipe(Effect.provide(hmac))

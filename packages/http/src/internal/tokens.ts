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
import * as Option from "effect/Option"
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
   * The `aud` of tokens for MCP, usually the endpoint's URL. MCP asks for it in place of `audience`. An `aud` that is
   * "mcp" or ends in "/mcp" marks such a token too. It opens nothing else, and MCP takes no other.
   */
  readonly mcpAudience?: string | undefined
  /** Marks a token as one for MCP by its claims, for an issuer that gives all its tokens one `aud`. */
  readonly isForMcp?: ((claims: Schema.JsonObject) => boolean) | undefined
  /** How far the issuer's clock may differ from this server's, for `exp` and `nbf`. 5 seconds unless set. */
  readonly clockTolerance?: Duration.Input | undefined
}

/** A secret, URL, issuer or audience cannot be used. The message says which, and the cure. */
export class AuthenticationSetupError extends Schema.TaggedError<AuthenticationSetupError>()(
  "AuthenticationSetupError",
  { message: Schema.String }
) {}

type Verify = (token: string, policy: Jwt.VerifyOptions) => Effect.Effect<Jwt.Verified<Schema.JsonObject>, Jwt.JwtError>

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

const forMcpAlone = "The token was issued for MCP, and opens nothing else."
const notForMcp =
  'The token was not issued for MCP. Use one whose "aud" is "mcp", or tell the server which tokens are, with mcpAudience or isForMcp.'

const dropsTenant = 'The token has a "tenantId", which the server would ignore. Name it in the option `claims`.'

/** Why a token that is genuine and in date is refused all the same, if it is. */
export type Objection = (claims: Schema.JsonObject, surface: Surface) => string | undefined

const toleranceOf = (input: Duration.Input = "5 seconds") =>
  Duration.fromInput(input).pipe(
    Option.filter((tolerance) => Duration.isFinite(tolerance) && !Duration.isNegative(tolerance)),
    Option.match({
      onSome: Effect.succeed,
      onNone: () => new AuthenticationSetupError({ message: 'clockTolerance must be a duration, such as "5 seconds".' })
    })
  )

export const bearer: (
  options: TokenOptions,
  verify: Verify,
  objection?: Objection
) => Effect.Effect<Authenticator, AuthenticationSetupError> = Effect.fnUntraced(function* (options, verify, objection) {
  const { claims = Schema.Struct({}), issuer, audience, mcpAudience, isForMcp } = options
  const clockTolerance = yield* toleranceOf(options.clockTolerance)
  if (mcpAudience !== undefined && mcpAudience === audience) {
    const message = "mcpAudience and audience are the same. Tell such tokens apart by a claim, with isForMcp."
    return yield* new AuthenticationSetupError({ message })
  }
  const namesMcp = (aud: string) => aud === mcpAudience || /(^|\/)mcp\/?$/.test(aud)
  // An empty Struct keeps every key, and no claim may reach the principal unnamed.
  const namesNone = "fields" in claims && Object.keys(claims.fields as object).length === 0
  const attributesOf = Schema.decodeUnknownEffect(claims)

  const authenticate: Authenticator["authenticate"] = Effect.fnUntraced(function* ({ headers }, surface) {
    if (headers["authorization"] === undefined) return Principal.anonymous
    const token = /^bearer +(\S+)$/i.exec(headers["authorization"])?.[1]
    if (token === undefined) return yield* refuse('The Authorization header must be "Bearer" and a token.')
    const wanted = surface === "mcp" ? (mcpAudience ?? audience) : audience
    const policy: Jwt.VerifyOptions = { issuer, audience: wanted, clockTolerance, requiredClaims: ["sub", "exp"] }
    const { claims, registeredClaims } = yield* Effect.catch(verify(token, policy), explain)
    // A model holds a token for MCP. Elsewhere it would decide its user's approvals, and read hidden fields.
    const isModels = [registeredClaims.aud ?? []].flat().some(namesMcp) || Boolean(isForMcp?.(claims))
    if (isModels !== (surface === "mcp")) return yield* refuse(isModels ? forMcpAlone : notForMcp)
    const objected = objection?.(claims, surface)
    if (objected !== undefined) return yield* refuse(objected)
    const attributes = namesNone ? {} : yield* Effect.catch(attributesOf(claims), explain)
    // Without it, the people of every tenant would count as one, and its staff would decide for them all.
    if (claims["tenantId"] != null && !("tenantId" in attributes)) return yield* refuse(dropsTenant)
    return { ...attributes, id: registeredClaims.sub! }
  })
  return { issuer, authenticate }
})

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
    return yield* bearer(options, (token, policy) =>
      Effect.provideService(Jwt.verify(Schema.JsonObject, token, key, policy), Mac.Mac, mac)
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

import * as SecureRandom from "effect/crypto/SecureRandom"
import * as Signature from "effect/crypto/Signature"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import * as Jwks from "effect/jose/Jwks"
import * as Jwt from "effect/jose/Jwt"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import { AuthenticationSetupError, type Authenticator, bearer, type Objection, type TokenOptions } from "./tokens.ts"

interface Settings extends Pick<TokenOptions, "claims" | "mcpAudience" | "isForMcp" | "clockTolerance"> {
  /** Where the key set is: `https`, or `http` on loopback. */
  readonly url: string | URL
  /** A token's `iss` must be this. */
  readonly issuer: string
  /** A token's `aud` must include this. Set it or `authorizedParties`, so that no token for another app passes. */
  readonly audience?: string | undefined
  /** Outside MCP, a token's `azp` must be one of these. For Clerk they are the origins of your pages. */
  readonly authorizedParties?: ReadonlyArray<string> | undefined
  /** The wait before the set is fetched again for an unknown key, or after a failure. 30 seconds unless set. */
  readonly cooldown?: Duration.Input | undefined
}

export type KeySetOptions = Settings &
  ({ readonly audience: string } | { readonly authorizedParties: ReadonlyArray<string> })

const algorithms = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"] as const

const isSafe = ({ protocol, hostname }: URL) =>
  protocol === "https:" || (protocol === "http:" && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname))

const refuse = (message: string) => new AuthenticationSetupError({ message })

/** Effect's key set takes https alone, so it is told the URL's https twin while this client fetches the real one. */
const clientOf = (url: URL) => {
  const fetchReal: typeof fetch = async (_, init) => {
    const response = await fetch(url, { ...init, redirect: "manual" })
    return new Response(response.body, response)
  }
  return Layer.provide(Layer.fresh(FetchHttpClient.layer), Layer.succeed(FetchHttpClient.Fetch, fetchReal))
}

const isKeySet = Schema.is(Jwks.KeySet)
const areParties = Schema.is(Schema.NonEmptyArray(Schema.NonEmptyString))

const objectionOf =
  ({ audience, mcpAudience, authorizedParties }: KeySetOptions): Objection =>
  ({ aud, azp, sts }, surface) => {
    // Clerk issues tokens before a user has finished its tasks, such as setting up a second factor.
    if (sts === "pending") return "The token's session is pending. Finish signing in."
    // A token that names a recipient is another service's, unless that name has been checked.
    const isChecked = audience !== undefined || (surface === "mcp" && mcpAudience !== undefined)
    if (aud !== undefined && !isChecked) return 'The token\'s "aud" is not accepted.'
    // An MCP client is never one of the app's own pages.
    if (surface === "mcp" || !authorizedParties || authorizedParties.some((party) => party === azp)) return undefined
    return `The token's "azp" is ${azp === undefined ? "missing" : "not accepted"}.`
  }

export const withKeySet: (options: KeySetOptions) => Effect.Effect<Authenticator, AuthenticationSetupError, Scope> =
  Effect.fnUntraced(function* (options) {
    const url = URL.canParse(String(options.url)) ? new URL(options.url) : undefined
    if (!url || !isSafe(url))
      return yield* refuse("The JWKS url cannot be trusted; give an https URL, or an http one on loopback.")
    const { issuer, audience, authorizedParties: parties, cooldown } = options
    if (!issuer) return yield* refuse('The JWKS issuer is missing; set it to the tokens\' "iss".')
    if (audience === "" || (audience === undefined && !parties)) {
      return yield* refuse(
        'The JWKS audience is missing; set it to the tokens\' "aud". If they have none, as with Clerk, set authorizedParties.'
      )
    }
    if (parties && !areParties(parties)) {
      return yield* refuse('authorizedParties must list the tokens\' "azp", such as ["https://shop.example.com"].')
    }
    const log = Effect.runForkWith(yield* Effect.context<never>())
    // One key that cannot be read must not take the others with it (RFC 7517, section 5).
    const filter = (key: { readonly kid?: unknown }) => {
      if (isKeySet({ keys: [key] })) return true
      log(Effect.logWarning(`The key set's key ${JSON.stringify(key.kid)} is ignored, as it is no valid public key.`))
      return false
    }
    const keys = Jwks.layerRemote({ url: url.href.replace(/^http:/, "https:"), cooldown, filter })
    const services = yield* Layer.merge(keys, Signature.layerWebCrypto).pipe(
      Layer.provide([clientOf(url), SecureRandom.layerWebCrypto]),
      Layer.build,
      Effect.mapError(({ message }) => refuse(`The JWKS options cannot be used: ${message}.`))
    )
    return yield* bearer(
      options,
      (token, policy) =>
        Effect.provideContext(Jwt.verifyWithKeySet(Schema.JsonObject, token, { ...policy, algorithms }), services),
      objectionOf(options)
    )
  })

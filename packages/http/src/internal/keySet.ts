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
import { AuthenticationSetupError, type Authenticator, bearer, type TokenOptions } from "./tokens.ts"

export interface KeySetOptions extends Pick<TokenOptions, "claims" | "mcpAudience" | "isForMcp"> {
  /** Where the key set is: `https`, or `http` on loopback. */
  readonly url: string | URL
  /** A token's `iss` must be this. */
  readonly issuer: string
  /** A token's `aud` must include this, or a token that the provider made for another app would pass. */
  readonly audience: string
  /** The wait before the set is fetched again for an unknown key, or after a failure. 30 seconds unless set. */
  readonly cooldown?: Duration.Input | undefined
}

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

export const withKeySet: (options: KeySetOptions) => Effect.Effect<Authenticator, AuthenticationSetupError, Scope> =
  Effect.fnUntraced(function* (options) {
    const url = URL.canParse(String(options.url)) ? new URL(options.url) : undefined
    if (!url || !isSafe(url))
      return yield* refuse("The JWKS url cannot be trusted; give an https URL, or an http one on loopback.")
    for (const name of ["issuer", "audience"] as const) {
      if (!options[name])
        return yield* refuse(`The JWKS ${name} is missing; set it to the tokens' "${name.slice(0, 3)}".`)
    }
    const keys = Jwks.layerRemote({ url: url.href.replace(/^http:/, "https:"), cooldown: options.cooldown })
    const services = yield* Layer.merge(keys, Signature.layerWebCrypto).pipe(
      Layer.provide([clientOf(url), SecureRandom.layerWebCrypto]),
      Layer.build,
      Effect.mapError(({ message }) => refuse(`The JWKS options cannot be used: ${message}.`))
    )
    return yield* bearer(options, (token, policy) =>
      Effect.provideContext(Jwt.verifyWithKeySet(Schema.JsonObject, token, { ...policy, algorithms }), services)
    )
  })

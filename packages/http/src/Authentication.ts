import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as Layer from "effect/Layer"
import type { Redacted } from "effect/Redacted"
import type * as Schema from "effect/Schema"
import { NotPermitted, Principal } from "effect-spec-agents"
import { attempt, type Outcome } from "#kernel"
import * as KeySet from "./internal/keySet.ts"
import * as Tokens from "./internal/tokens.ts"

export type { KeySetOptions } from "./internal/keySet.ts"
export { AuthenticationSetupError, type Surface, type TokenOptions } from "./internal/tokens.ts"

type Found = Principal | null | undefined

const opensBoth =
  'This token opens the other routes too, so no model may hold it. Accept an MCP client\'s token only where the surface is "mcp".'

/**
 * Says who sent a request. Every route asks it, and there is no default.
 *
 * ```ts
 * const Routes = SpecsApi.layer(specs).pipe(Layer.provide(Authentication.layerJwt({ secret })))
 * ```
 */
export class Authentication extends Context.Service<
  Authentication,
  {
    /** A request without credentials is `Principal.anonymous`, and one with bad ones fails. */
    readonly authenticate: (
      request: HttpServerRequest,
      surface: Tokens.Surface
    ) => Effect.Effect<Principal, NotPermitted>
    /** Who issues the tokens. MCP clients are sent there to sign in. */
    readonly issuer?: string | undefined
  }
>()("effect-spec-agents/Authentication") {
  /**
   * The app's own function from a request to its principal, or to nothing for a stranger. If it throws or fails with
   * anything but `NotPermitted`, the answer is a 500. Accept what you gave an MCP client only where `surface` is "mcp":
   * a token that comes to MCP is also tried as "http", and is refused if it passes there.
   */
  static layer<E = never, R = never>(
    find: (request: HttpServerRequest, surface: Tokens.Surface) => Outcome<Found, E, R>,
    options?: { readonly issuer?: string | undefined }
  ): Layer.Layer<Authentication, never, R> {
    const make = Effect.gen(function* () {
      const services = yield* Effect.context<R>()
      const ask = (request: HttpServerRequest, surface: Tokens.Surface) =>
        attempt(() => find(request, surface)).pipe(
          Effect.map((principal) => principal ?? Principal.anonymous),
          Effect.catch((error) => (error instanceof NotPermitted ? Effect.fail(error) : Effect.die(error))),
          Effect.updateContext((current: Context.Context<never>) => Context.merge(services, current))
        )

      const authenticate = Effect.fnUntraced(function* (request: HttpServerRequest, surface: Tokens.Surface) {
        const principal = yield* ask(request, surface)
        if (surface !== "mcp" || !Principal.isSignedIn(principal) || !request.headers["authorization"]) return principal
        const elsewhere = yield* Effect.exit(ask(request, "http"))
        return Exit.isSuccess(elsewhere) && Principal.isSignedIn(elsewhere.value)
          ? yield* new NotPermitted({ message: opensBoth, unauthenticated: true })
          : principal
      })
      return { issuer: options?.issuer, authenticate }
    })
    return Layer.effect(Authentication, make)
  }

  /**
   * Bearer tokens signed with HS256 and a secret of at least 32 bytes. A token needs `sub` and `exp`. The principal is
   * `{ id: sub }` with the `claims` that you name, so a `tenantId` claim becomes its tenant.
   */
  static layerJwt(
    options: Tokens.TokenOptions & { readonly secret: Redacted<string> }
  ): Layer.Layer<Authentication, Tokens.AuthenticationSetupError> {
    return Layer.effect(Authentication, Tokens.withSecret(options))
  }

  /**
   * Bearer tokens that an identity provider signed with a key of its JWKS. The principal is as for `layerJwt`. While the
   * key set cannot be fetched, requests with a token get a 500.
   */
  static layerJwks(options: KeySet.KeySetOptions): Layer.Layer<Authentication, Tokens.AuthenticationSetupError> {
    return Layer.effect(Authentication, KeySet.withKeySet(options))
  }

  /** A token that `layerJwt` accepts, for an hour unless set. It opens MCP, and only that, with `aud: "mcp"`. */
  static signJwt(
    secret: Redacted<string>,
    claims: { readonly sub: string } & Schema.JsonObject,
    options?: { readonly expiresIn?: Duration.Input }
  ): Effect.Effect<string, Tokens.AuthenticationSetupError> {
    return Tokens.sign(secret, claims, options?.expiresIn ?? "1 hour")
  }
}

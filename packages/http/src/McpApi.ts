import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Layer from "effect/Layer"
import {
  type AnySpec,
  ArgumentLimits,
  CallContext,
  DeclarationError,
  Mount,
  NotPermitted,
  type SpecRegistry
} from "effect-spec-agents"
import type { SpecMcp } from "effect-spec-agents/mcp"
import { serverOptions } from "#mcp"
import { Authentication } from "./Authentication.ts"
import { origin, signedIn } from "./internal/caller.ts"
import { makeAddress } from "./internal/mcp/address.ts"
import { makeEndpoint } from "./internal/mcp/endpoint.ts"
import { json, orRefusal } from "./internal/responses.ts"
import { mayWrite, waitForWrites } from "./internal/stopping.ts"

export interface Options extends SpecMcp.ServerInfo {
  /** `/mcp` unless set. */
  readonly path?: `/${string}` | undefined
  /** The endpoint's URL as clients reach it. Behind a proxy, set it. */
  readonly publicUrl?: string | undefined
  /** The origins of other sites' pages that may call, such as `https://app.example.com`. */
  readonly allowedOrigins?: ReadonlyArray<string> | undefined
  /** The OAuth scopes that clients are told to ask the issuer for. Some issuers, such as Entra, refuse a request for none. */
  readonly scopes?: ReadonlyArray<string> | undefined
  /** How many sessions are kept before idle ones are ended. 10,000 unless set. */
  readonly maxSessions?: number | undefined
}

const parseUrl = (option: string, text: string) => {
  if (URL.canParse(text) && new URL(text).origin !== "null") return new URL(text)
  throw new DeclarationError("McpApi", `${option} has "${text}", which is no web address; write https://host.`)
}

const checkScopes = (scopes: ReadonlyArray<string>, issuer: string | undefined) => {
  // The characters of RFC 6749, section 3.3, none of which can end a header's quoted string.
  const unfit = scopes.find((scope) => !/^[!#-[\]-~]+$/.test(scope))
  if (unfit !== undefined) {
    throw new DeclarationError(
      "McpApi",
      `scopes has ${JSON.stringify(unfit)}; list each scope by itself, with no space or quote.`
    )
  }
  if (scopes.length > 0 && !issuer) {
    throw new DeclarationError("McpApi", "scopes are asked of an issuer; give the Authentication its issuer.")
  }
}

const addRoutes = Effect.fnUntraced(function* (mount: Mount.Mount, options: Options) {
  const { path = "/mcp", publicUrl, allowedOrigins = [], scopes = [], maxSessions = 10_000 } = options
  if (!(Number.isSafeInteger(maxSessions) && maxSessions >= 1)) {
    throw new DeclarationError("McpApi", "maxSessions must be an integer of at least 1.")
  }
  const allowed = allowedOrigins.map((text) => parseUrl("allowedOrigins", text).origin)
  const address = makeAddress(path, publicUrl === undefined ? undefined : parseUrl("publicUrl", publicUrl))
  const [router, authentication] = [yield* HttpRouter.HttpRouter, yield* Authentication]
  const endpoint = yield* makeEndpoint(serverOptions(mount, options), maxSessions)
  const [{ issuer }, limits] = [authentication, yield* ArgumentLimits]
  checkScopes(scopes, issuer)
  const scope = scopes.length > 0 ? `, scope="${scopes.join(" ")}"` : ""
  yield* waitForWrites

  const admit = Effect.fnUntraced(function* (request: HttpServerRequest) {
    const page = request.headers["origin"]
    if (page !== undefined && !allowed.includes(page) && !address.isOwn(page, request)) {
      return yield* new NotPermitted({ message: "Pages of this origin may not call; add it to allowedOrigins." })
    }
    return yield* signedIn(Effect.provide(mayWrite(endpoint), CallContext.layer(yield* origin)), "mcp")
  })

  yield* router.add("*", path, (request) =>
    orRefusal(admit(request)).pipe(
      Effect.provideService(Authentication, authentication),
      Effect.provideService(ArgumentLimits, limits),
      Effect.map((response) =>
        HttpServerResponse.setHeaders(response, {
          "cache-control": "no-store",
          ...(issuer && response.status === 401 && { "www-authenticate": address.challenge(request) + scope })
        })
      )
    )
  )
  if (!issuer) return
  const metadata = {
    authorization_servers: [issuer],
    bearer_methods_supported: ["header"],
    ...(scopes.length > 0 && { scopes_supported: scopes })
  }
  yield* router.add("GET", address.metadataPath, (request) =>
    Effect.succeed(json({ resource: address.resource(request), ...metadata }))
  )
})

/**
 * Serves a registry as MCP tools over Streamable HTTP. Each request is answered as the principal of its own token.
 *
 * ```ts
 * const Routes = McpApi.layer(specs, { name: "shop" }).pipe(Layer.provide(specs.layer))
 * ```
 */
export const layer = <
  S extends AnySpec,
  Pool = never,
  PoolNeeds = never,
  CallSeeds = never,
  CallNeeds = never,
  R = never
>(
  registry: SpecRegistry<S>,
  options: Options & Mount.Options<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R> = {}
): NoInfer<
  Layer.Layer<
    never,
    never,
    Mount.Needs<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R> | Authentication | HttpRouter.HttpRouter
  >
> => Layer.effectDiscard(Effect.flatMap(Mount.make(registry, "mcp", options), (mount) => addRoutes(mount, options)))

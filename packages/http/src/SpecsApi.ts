import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import type { HttpServerResponse } from "effect/http/HttpServerResponse"
import * as HttpApi from "effect/http-api/HttpApi"
import * as HttpApiBuilder from "effect/http-api/HttpApiBuilder"
import type * as HttpApiEndpoint from "effect/http-api/HttpApiEndpoint"
import * as HttpApiGroup from "effect/http-api/HttpApiGroup"
import * as OpenApi from "effect/http-api/OpenApi"
import * as Layer from "effect/Layer"
import {
  type AnySpec,
  Mount,
  Principal,
  type Route,
  type ServerArguments,
  specInputSchema,
  specOutputSchema,
  type SpecRegistry
} from "effect-spec-agents"
import type { Authentication } from "./Authentication.ts"
import { mountServices } from "./internal/caller.ts"
import { Embedding } from "./internal/embedding.ts"
import { docsPage } from "./internal/specs/docsPage.ts"
import { doorsOf, endpointOf } from "./internal/specs/endpoints.ts"
import { componentsOf } from "./internal/specs/operation.ts"
import { json } from "./internal/responses.ts"
import * as SpecHandler from "./internal/specs/specHandler.ts"

/** What the OpenAPI document says of the API as a whole. */
export interface Info {
  readonly title?: string | undefined
  readonly version?: string | undefined
  readonly description?: string | undefined
  /** Where the routes stand, such as `/api`. */
  readonly prefix?: `/${string}` | undefined
}

export interface Options<S extends AnySpec, Pool, PoolNeeds, CallSeeds, CallNeeds, R>
  extends Info, Mount.Options<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R> {
  /** `false` leaves out `/openapi.json` and `/docs`, which anyone may read. */
  readonly docs?: boolean | undefined
}

/** The options that bear on the document. */
export type DocumentOptions<S extends AnySpec> = Info &
  Pick<Mount.Options<S, never, never, never, never, never>, "maxPageSize"> & {
    /** As a mount's. It is asked once, for a stranger, and the document does not wait for a Promise. */
    readonly serverArguments?: (principal: Principal) => {
      readonly [Name in S["definition"]["name"]]?: ServerArguments
    }
  }

/** The endpoints of a registry. */
export type Group = HttpApiGroup.HttpApiGroup<"specs", HttpApiEndpoint.Top>

type Registry = Pick<SpecRegistry<AnySpec>, "specs">

const offersOf = (
  { specs }: Registry,
  { serverArguments, maxPageSize }: DocumentOptions<AnySpec>
): ReadonlyArray<Mount.Offer> => {
  const servers = new Map(Object.entries(serverArguments?.(Principal.anonymous) ?? {}))
  return specs.map((spec) => ({
    name: spec.definition.name,
    spec,
    inputSchema: specInputSchema(spec, servers.get(spec.definition.name), maxPageSize),
    outputSchema: specOutputSchema(spec)
  }))
}

const apiOf = (offers: ReadonlyArray<Mount.Offer>, { title = "API", version = "1", description, prefix }: Info) => {
  const [first, ...rest] = offers.flatMap(doorsOf).map(endpointOf)
  const empty = HttpApiGroup.make("specs") as unknown as Group
  const transform = ({ components, ...document }: Record<string, OpenApi.OpenAPIComponents>) => ({
    ...document,
    components: {
      schemas: Object.assign({}, components!.schemas, ...offers.map(componentsOf)),
      securitySchemes: { bearer: { type: "http", scheme: "bearer" }, ...components!.securitySchemes }
    }
  })
  const api = HttpApi.make("specs")
    .add(first ? empty.add(first, ...rest) : empty)
    .annotateMerge(OpenApi.annotations({ title, version, description, transform }))
  return (prefix ? api.prefix(prefix) : api) as HttpApi.HttpApi<"specs", Group>
}

/** The registry as an `HttpApi`, to which an app may `.add` its own groups and middleware. `layerGroup` serves it. */
export const make = <S extends AnySpec>(
  registry: SpecRegistry<S>,
  options: DocumentOptions<S> = {}
): HttpApi.HttpApi<"specs", Group> => apiOf(offersOf(registry, options), options)

/** The OpenAPI 3.1 document of every spec. */
export const openApi = <S extends AnySpec>(
  registry: SpecRegistry<S>,
  options: DocumentOptions<S> = {}
): OpenApi.OpenAPISpec => OpenApi.fromApi(make(registry, options))

const routes = Effect.fnUntraced(function* (
  registry: Registry,
  mount: Mount.Mount,
  options: Info & { docs?: boolean | undefined },
  isPersonal: boolean
) {
  const router = options.prefix ? (yield* HttpRouter.HttpRouter).prefixed(options.prefix) : yield* HttpRouter.HttpRouter
  const [{ call, asCaller }, services] = [yield* SpecHandler.make(registry, mount), yield* mountServices<never>()]

  const add = (
    method: Route["method"],
    path: HttpRouter.PathInput,
    answer: (
      request: HttpServerRequest,
      params: Readonly<Record<string, string | undefined>>
    ) => Effect.Effect<HttpServerResponse>
  ) =>
    router.add(method, path, (request) =>
      HttpRouter.RouteContext.use(({ params }) => Effect.provideContext(answer(request, params), services))
    )

  for (const method of ["POST", "GET"] as const) {
    yield* add(method, "/specs/:name", (request, params) => call(request, params["name"]!))
  }
  for (const { name, route } of registry.specs.map((spec) => spec.definition)) {
    if (route) yield* add(route.method, route.path, (request, params) => call(request, name, params))
  }
  if (options.docs === false) return

  const document = Effect.map(mount.list, (offers) => OpenApi.fromApi(apiOf(offers, options)))
  const shared = yield* Effect.cached(
    Effect.uninterruptible(Effect.provideService(document, Principal, Principal.anonymous))
  )
  const placed = (document: OpenApi.OpenAPISpec, { basePath }: Embedding) =>
    basePath ? { ...document, servers: [{ url: basePath }] } : document
  for (const [path, render] of [
    ["/openapi.json", json],
    ["/docs", docsPage]
  ] as const) {
    const page = <R>(source: Effect.Effect<OpenApi.OpenAPISpec, never, R>) =>
      Effect.zipWith(source, Embedding, (document, embedding) => render(placed(document, embedding)))
    yield* add("GET", path, (request) => (isPersonal ? asCaller(request, page(document)) : page(shared)))
  }
})

/**
 * The routes of a registry: `/specs/:name`, each spec's own `route`, `/openapi.json` and `/docs`. With `isListed` or
 * `serverArguments`, the last two show each caller what that caller is served.
 *
 * ```ts
 * const Routes = SpecsApi.layer(specs, { prefix: "/api" }).pipe(Layer.provide(specs.layer))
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
  options: Options<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R> = {}
): NoInfer<
  Layer.Layer<
    never,
    never,
    HttpRouter.HttpRouter | Authentication | Mount.Needs<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R>
  >
> =>
  Layer.effectDiscard(
    Effect.flatMap(Mount.make(registry, "http", options), (mount) =>
      routes(registry, mount, options, Boolean(options.isListed ?? options.serverArguments))
    )
  ) as never

/** The handlers of the `specs` group, for `HttpApiBuilder.layer(api)`. `api` is what `make` gave for this registry, with the app's additions. */
export const layerGroup = <
  Groups extends HttpApiGroup.Constraint,
  S extends AnySpec,
  Pool = never,
  PoolNeeds = never,
  CallSeeds = never,
  CallNeeds = never,
  R = never
>(
  api: HttpApi.HttpApi<"specs", Groups>,
  registry: SpecRegistry<S>,
  options: Mount.Options<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R> = {}
): NoInfer<
  Layer.Layer<
    HttpApiGroup.Service<"specs", "specs">,
    never,
    Authentication | Mount.Needs<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R>
  >
> =>
  HttpApiBuilder.group(
    api as never as HttpApi.HttpApi<"specs", Group>,
    "specs",
    Effect.fnUntraced(function* (handlers) {
      const { call } = yield* SpecHandler.make(registry, yield* Mount.make(registry, "http", options))
      for (const { id, offer } of offersOf(registry, {}).flatMap(doorsOf)) {
        handlers.handleRaw(id as never, ({ request, params }) => call(request, offer.name, params as never))
      }
      return handlers as HttpApiBuilder.Handlers<never>
    })
  ) as never

import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import { HttpServerRequest } from "effect/http/HttpServerRequest"
import type { HttpServerResponse } from "effect/http/HttpServerResponse"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import {
  type AnySpec,
  type CallContext,
  type CurrentPrincipal,
  Mount,
  type NotPermitted,
  ServiceValidationError,
  SpecRegistry
} from "effect-spec-agents"
import type { AgentStore } from "effect-spec-agents/agent"
import { Arguments } from "#kernel"
import type { Authentication } from "../Authentication.ts"
import { type BodyError, jsonBody } from "./body.ts"
import { mountServices, signedIn } from "./caller.ts"
import { pathFault } from "./specs/query.ts"
import { orRefusal } from "./responses.ts"
import { ServedRoutes } from "./servedRoutes.ts"
import * as SpecHandler from "./specs/specHandler.ts"
import { mayWrite, waitForWrites } from "./stopping.ts"

// What the host's own routes are made of.

/** Adds a route for signed-in callers. Its handler has the services that the routes were built with. */
export type AddRoute = <E, R>(
  method: "GET" | "POST" | "DELETE",
  path: HttpRouter.PathInput,
  handler: Effect.Effect<HttpServerResponse, E, R>
) => Effect.Effect<void>

const wholePath = HttpServerRequest.use(({ url }) => pathFault(url) ?? Effect.void)

export const signedInRoutes: Effect.Effect<AddRoute, never, HttpRouter.HttpRouter | Authentication> = Effect.gen(
  function* () {
    const [router, services] = [yield* HttpRouter.HttpRouter, yield* mountServices<Authentication>()]
    yield* waitForWrites
    return (method, path, handler) => {
      const answer = orRefusal(signedIn(Effect.andThen(wholePath, method === "GET" ? handler : mayWrite(handler))))
      return router.add(method, path, Effect.provideContext(answer, services)) as Effect.Effect<void>
    }
  }
)

/** Routes that read the store, behind a permission that needs `R`. */
export type StoreRoutes<R> = Layer.Layer<
  never,
  never,
  HttpRouter.HttpRouter | AgentStore | Authentication | Exclude<R, CurrentPrincipal | CallContext>
>

/** A route for each of these specs, by its path: `GET` for a selector, or else `POST`. The caller's signature states what they need. */
export const specRoutes = (
  specs: Readonly<Record<`/${string}`, AnySpec>>
): Layer.Layer<never, never, HttpRouter.HttpRouter | Authentication> => {
  const registry = SpecRegistry.make(...Object.values(specs))
  const routes = Effect.gen(function* () {
    const [mount, served] = [yield* Mount.make(registry, "http"), yield* ServedRoutes]
    const { call } = yield* SpecHandler.make(registry, mount)
    const [router, services] = [yield* HttpRouter.HttpRouter, yield* mountServices<never>()]
    for (const [path, { definition }] of Object.entries(specs)) {
      if (definition.kind !== "service")
        served.set(path, (args, origin) => Effect.isSuccess(mount.check(definition.name, args, origin)))
      yield* router.add(definition.kind === "service" ? "POST" : "GET", path as `/${string}`, (request) =>
        Effect.flatMap(HttpRouter.params, (params) =>
          Effect.provideContext(call(request, definition.name, params), services)
        )
      )
    }
  })
  return Layer.provide(Layer.effectDiscard(routes), [
    Layer.fresh(registry.layer),
    ServedRoutes.layer
  ]) as Layer.Layer<never>
}

/** A parameter that the route's path names. */
export const param = (name: string): Effect.Effect<string, never, HttpRouter.RouteContext> =>
  Effect.map(HttpRouter.params, (params) => params[name]!)

/** Refuses a body that has anything in it. */
export const noBody: Effect.Effect<unknown, BodyError | NotPermitted, HttpServerRequest> = Effect.flatMap(
  jsonBody,
  Arguments.make("this route", Schema.Struct({})).decode
)

/** The last event that the client has of a stream, or 0. */
export const lastEventId: Effect.Effect<number, ServiceValidationError, HttpServerRequest> = HttpServerRequest.use(
  ({ headers: { "last-event-id": given = "" } }) =>
    /^\d{0,9}$/.test(given)
      ? Effect.succeed(Number(given))
      : ServiceValidationError.at(["Last-Event-ID"], "Expected the id of an event of this stream.")
)

import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { toWebHandlerWith } from "effect/http/HttpEffect"
import * as HttpRouter from "effect/http/HttpRouter"
import { isHttpServerError } from "effect/http/HttpServerError"
import { HttpServerRequest } from "effect/http/HttpServerRequest"
import type { HttpServerResponse } from "effect/http/HttpServerResponse"
import type * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import type { Scope } from "effect/Scope"
import { NotFound, Refusal } from "effect-spec-agents"
import { Shutdown } from "#agent"
import { mountServices } from "./caller.ts"
import { makeDraining } from "./draining.ts"
import { Embedding } from "./embedding.ts"
import { refusal } from "./responses.ts"

type Routes<E> = Layer.Layer<never, E, HttpRouter.HttpRouter>
type Answer = Effect.Effect<HttpServerResponse, unknown, HttpServerRequest | Scope>

const notFound = (message: string) => Effect.succeed(refusal(Refusal.fromError(new NotFound({ message }))))

const orNotFound = Effect.catch((error: unknown) =>
  isHttpServerError(error) && error.reason._tag === "RouteNotFound"
    ? notFound(`There is no such ${error.request.method} route.`)
    : Effect.fail(error)
)

// The router's own limit of 100 characters would put a row with a longer id out of reach. Node's on headers remains.
const withLongIds = (config: typeof HttpRouter.RouterConfig.Service) => ({ maxParamLength: 16_384, ...config })

/** Builds routes. `answer` serves one request, and `drain` lets those under way end. */
export const makeServing = <E>(
  routes: Routes<E>
): Effect.Effect<{ readonly answer: Answer; readonly drain: Effect.Effect<void> }, E, Scope> =>
  Effect.gen(function* () {
    const { shutdown, admit, drain } = yield* makeDraining
    const handler = yield* HttpRouter.toHttpEffect(routes as Routes<never>).pipe(
      Effect.updateService(HttpRouter.RouterConfig, withLongIds),
      Effect.provideService(Shutdown, shutdown)
    )
    return { answer: admit(orNotFound(handler)), drain }
  })

const underBasePath = Effect.fnUntraced(function* (answer: Answer) {
  const [request, { basePath, ipAddress }] = [yield* HttpServerRequest, yield* Embedding]
  if (!request.url.startsWith(`${basePath}/`)) {
    return yield* notFound(`There is no such route. The routes are under the base path ${basePath}/.`)
  }
  const seen = request.modify({
    url: request.url.slice(basePath.length),
    remoteAddress: Option.fromUndefinedOr(ipAddress)
  })
  return yield* Effect.provideService(answer, HttpServerRequest, seen)
})

/** Answers a request that came to another server. */
export type Fetch = (request: Request, embedding: Embedding) => Promise<Response>

/** Routes for another server to embed. When the Scope closes they wind down, as under `Server.layer`. */
export const makeFetch = <E>(routes: Routes<E>): Effect.Effect<Fetch, E, Scope> =>
  Effect.gen(function* () {
    const { answer, drain } = yield* makeServing(routes)
    yield* Effect.addFinalizer(() => drain)
    const handler = toWebHandlerWith<never, HttpServerRequest | Scope>(yield* mountServices<never>())(
      underBasePath(answer)
    )
    return (request, embedding) => handler(request, Context.make(Embedding, embedding))
  })

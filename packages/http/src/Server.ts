import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import * as HttpServer from "effect/http/HttpServer"
import { isHttpServerError } from "effect/http/HttpServerError"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { NotFound, Refusal } from "effect-spec-agents"
import { Shutdown } from "#agent"
import { makeDraining } from "./internal/draining.ts"
import { refusal } from "./internal/responses.ts"

export interface Options {
  /** `HOST`, or else `127.0.0.1`. */
  readonly host?: string | undefined
  /** `PORT`, or else 3000. With 0 the system picks one. */
  readonly port?: number | undefined
}

/** The address is taken, or is not this machine's. */
export class ListenError extends Schema.TaggedError<ListenError>()("ListenError", { message: Schema.String }) {}

const PortNumber = Schema.Int.check(Schema.isBetween({ minimum: 0, maximum: 65535 }))
const Port = Config.schema(PortNumber, "PORT").pipe(Config.withDefault(3000))
const Host = Config.String("HOST").pipe(Config.withDefault(""))

// Loaded on use, so that the routes also work where there is no Node server.
const listen = Effect.fnUntraced(function* <R>(
  serving: Layer.Layer<never, never, R>,
  drain: Effect.Effect<void>,
  options: Options
) {
  const [NodeHttpServer, { createServer }] = yield* Effect.promise(() =>
    Promise.all([import("@effect/platform-node/NodeHttpServer"), import("node:http")])
  )
  const server = createServer()
  const listening = NodeHttpServer.layer(() => server, {
    // An empty host would mean every interface.
    host: (options.host ?? (yield* Host)).trim() || "127.0.0.1",
    port: options.port ?? (yield* Port)
  }).pipe(
    Layer.catchTag("ServeError", ({ cause }) => {
      const message = `The server could not listen. ${cause}. Set another HOST or PORT.`
      return Layer.effect(HttpServer.HttpServer, Effect.fail(new ListenError({ message })))
    })
  )
  const onStop = (work: Effect.Effect<void>) => Layer.effectDiscard(Effect.addFinalizer(() => work))
  // A client that keeps its socket open must not keep the process alive.
  const hangUp = onStop(Effect.sync(() => server.closeAllConnections()))
  const windDown = onStop(
    Effect.andThen(
      Effect.sync(() => server.close()),
      drain
    )
  )
  // They stop in the order written.
  return windDown.pipe(Layer.provide(serving), Layer.provide(hangUp), Layer.provideMerge(listening))
})

const orNotFound = Effect.catch((error: unknown) =>
  isHttpServerError(error) && error.reason._tag === "RouteNotFound"
    ? Effect.succeed(
        refusal(Refusal.fromError(new NotFound({ message: `There is no such ${error.request.method} route.` })))
      )
    : Effect.fail(error)
)

// The router's own limit of 100 characters would put a row with a longer id out of reach. Node's on headers remains.
const withLongIds = (config: typeof HttpRouter.RouterConfig.Service) => ({ maxParamLength: 16_384, ...config })

/**
 * Serves routes on Node. It listens once they are built, and logs its address. When it stops, the runs and writes under
 * way get their `shutdownGrace`, and their clients an answer.
 */
export const layer = <A, E, R>(
  routes: Layer.Layer<A, E, R>,
  options: Options = {}
): Layer.Layer<
  HttpServer.HttpServer,
  HttpRouter.Request.Without<E> | ListenError | Config.ConfigError,
  | Exclude<HttpRouter.Request.Without<R>, HttpRouter.HttpRouter>
  | Exclude<HttpRouter.Request.Only<"Requires" | "GlobalRequires", R>, HttpRouter.Provided>
> =>
  Layer.unwrap(
    Effect.gen(function* () {
      const { shutdown, admit, drain } = yield* makeDraining
      const handler = yield* HttpRouter.toHttpEffect(routes).pipe(
        Effect.updateService(HttpRouter.RouterConfig, withLongIds),
        Effect.provideService(Shutdown, shutdown)
      )
      return yield* listen(HttpServer.withLogAddress(HttpServer.serve(admit(orNotFound(handler)))), drain, options)
    })
  ) as never

import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import type * as HttpRouter from "effect/http/HttpRouter"
import * as HttpServer from "effect/http/HttpServer"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { makeServing } from "./internal/serving.ts"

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

/**
 * Serves routes on Node. It listens once they are built, and logs its address. When it stops, the runs and writes under
 * way get their `shutdownGrace`, and their clients an answer.
 *
 * ```ts
 * await Effect.runPromise(Layer.launch(Server.layer(Routes, { port: 3000 })))
 * ```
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
    Effect.flatMap(makeServing(routes as unknown as Layer.Layer<never>), ({ answer, drain }) =>
      listen(HttpServer.withLogAddress(HttpServer.serve(answer)), drain, options)
    )
  ) as never

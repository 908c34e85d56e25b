import * as McpServer from "effect/ai/McpServer"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Layer from "effect/Layer"
import { Stdio } from "effect/Stdio"
import * as Stream from "effect/Stream"
import { type AnySpec, type CurrentPrincipal, Mount, Principal, type SpecRegistry } from "effect-spec-agents"
import * as Messages from "./internal/serverMessages.ts"
import { type ServerInfo, serverOptions } from "./internal/serverOptions.ts"
import * as Process from "./internal/serverProcess.ts"

export type { ServerInfo }

/**
 * From here on, whatever the process writes to stdout goes to stderr, but for the protocol. `layerStdio` does this when
 * it is built. Run it first if the app may print before that, as its own Layers start.
 */
export const reserveStdout: Effect.Effect<void> = Process.reserveStdout

const abandoned = { status: 503, error: { code: "cancelled", message: "The call was stopped, because stdin ended." } }

const serveStdio = Effect.fnUntraced(function* (mount: Mount.Mount, info: ServerInfo) {
  const [principal, stdio, ended] = [yield* Principal, yield* Process.protocolStdio, yield* Latch.make()]
  const stdin = Stream.onEnd(
    Messages.normalizeLines(stdio.stdin, Process.writeStdout),
    Effect.andThen(ended.open, Process.exitSoon)
  )
  const overdue = ended.whenOpen(Effect.delay(Effect.fail(abandoned), "2 seconds"))
  const { registrations, ...server } = serverOptions(
    { ...mount, call: (...call) => Effect.raceFirst(mount.call(...call), overdue) },
    info
  )
  const asPrincipal = McpServer.middleware<{ provides: CurrentPrincipal }>()((handler) =>
    Effect.provideService(handler, Principal, principal)
  )
  return McpServer.layerStdio({
    ...server,
    maxBufferSize: "unbounded",
    registrations: Layer.provide(registrations, asPrincipal.layer)
  }).pipe(
    Layer.provide(Layer.succeed(Stdio, { ...stdio, stdin })),
    // An app's own `McpServer` must not share its tools with this one.
    Layer.fresh,
    Layer.orDie
  )
})

/**
 * Serves a registry on the process's stdin and stdout, as the `Principal` that it is given. When stdin ends, calls
 * under way get two seconds to finish, and then the process ends.
 *
 * ```ts
 * SpecMcp.layerStdio(specs, { name: "shop" }).pipe(Layer.provide([specs.layer, Principal.layer({ id: "ada" })]))
 * ```
 */
export const layerStdio = <
  S extends AnySpec,
  Pool = never,
  PoolNeeds = never,
  CallSeeds = never,
  CallNeeds = never,
  R = never
>(
  registry: SpecRegistry<S>,
  options: ServerInfo & Mount.Options<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R> = {}
): NoInfer<Layer.Layer<never, never, Mount.Needs<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R> | CurrentPrincipal>> =>
  Layer.unwrap(Effect.flatMap(Mount.make(registry, "mcp", options), (mount) => serveStdio(mount, options)))

import * as McpProtocol from "effect/ai/McpProtocol"
import * as McpServer from "effect/ai/McpServer"
import type { NonEmptyReadonlyArray } from "effect/Array"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Layer from "effect/Layer"
import { Stdio } from "effect/Stdio"
import * as Stream from "effect/Stream"
import {
  type AnySpec,
  type CurrentPrincipal,
  Mount,
  Principal,
  type ServiceValidationError,
  type SpecRegistry
} from "effect-spec-agents"
import * as Messages from "./internal/serverMessages.ts"
import * as Process from "./internal/serverProcess.ts"
import { type Tools, toolsOf } from "./internal/serverTools.ts"

/** What a server tells its clients about itself. */
export interface ServerInfo {
  /** `spec-agents` unless set. */
  readonly name?: string | undefined
  /** Your app's version. `0.0.0` unless set. */
  readonly version?: string | undefined
  /** How to use the tools together. Clients may put it in their model's prompt. */
  readonly instructions?: string | undefined
}

/** The options that all of `McpServer`'s transports take. */
export interface ServerOptions {
  readonly name: string
  readonly version: string
  readonly instructions: string | undefined
  readonly protocols: NonEmptyReadonlyArray<McpProtocol.ProtocolAdapter>
  readonly registrations: Tools
}

/** A mount as an Effect `McpServer`, for any transport. Each request must be given its `Principal`. */
export const serverOptions = (mount: Mount.Mount, info: ServerInfo = {}): ServerOptions => ({
  name: info.name ?? "spec-agents",
  version: info.version ?? "0.0.0",
  instructions: info.instructions,
  protocols: [McpProtocol.v2025_11_25, McpProtocol.v2025_06_18, McpProtocol.v2026_07_28],
  registrations: toolsOf(mount)
})

/**
 * A parsed message as the text for a transport to hand to that server. It lets dispatch judge a call's arguments as on
 * every other surface, and refuses a message that would be slow to read.
 */
export const normalize: (message: unknown) => Effect.Effect<string, ServiceValidationError> = Messages.normalize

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

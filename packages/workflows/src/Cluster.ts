import * as NodeCrypto from "@effect/platform-node/NodeCrypto"
import * as NodeClusterSocket from "@effect/platform-node/NodeClusterSocket"
import type { MessageStorage } from "effect/cluster/MessageStorage"
import * as RunnerAddress from "effect/cluster/RunnerAddress"
import * as RunnerHealth from "effect/cluster/RunnerHealth"
import * as Runners from "effect/cluster/Runners"
import * as RunnerStorage from "effect/cluster/RunnerStorage"
import * as Sharding from "effect/cluster/Sharding"
import * as ShardingConfig from "effect/cluster/ShardingConfig"
import * as SqlMessageStorage from "effect/cluster/SqlMessageStorage"
import * as SqlRunnerStorage from "effect/cluster/SqlRunnerStorage"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { SqlClient } from "effect/sql/SqlClient"
import { Containment } from "#kernel"
import { ClusterError } from "./ClusterError.ts"
import { layerScheduler } from "./ClusterScheduler.ts"
import { layerWatchdog } from "./ClusterWatchdog.ts"
import { layerTables, withPrefix } from "./internal/clusterTables.ts"

export { ClusterError }

export interface Options {
  /** Where the other nodes reach this one, as `host:port`. A port alone is on 127.0.0.1. */
  readonly address: string
  /** Where to listen, if not at `address`. The port takes no credentials, so keep it on a private network. */
  readonly listen?: string | undefined
  /** Settings of `effect/cluster`, over ours. */
  readonly sharding?: Partial<ShardingConfig.ShardingConfig["Service"]> | undefined
}

/** What `effect/workflow`'s engine and your own entities need. */
export type Services = Sharding.Sharding | Runners.Runners | MessageStorage

// With these, a dead node's shards move in four to five seconds. By default they take half a minute.
// A node lets go of its shards one query at a time, so there are few.
const timing = {
  shardsPerGroup: 64,
  shardLockRefreshInterval: 1000,
  shardLockExpiration: 4000,
  refreshAssignmentsInterval: 500,
  entityMessagePollInterval: 500,
  entityTerminationTimeout: 1000
}

const messages = Layer.provide(withPrefix(SqlMessageStorage.layerStorage), NodeCrypto.layerDigest)

const readAddress = (text: string): Effect.Effect<RunnerAddress.RunnerAddress, ClusterError> => {
  const [, ipv6, name, digits] = /^(?:(?:\[([\da-f:.]+)\]|([\w.-]*)):)?(\d+)$/i.exec(text.trim()) ?? []
  const port = Number(digits)
  return port >= 1 && port <= 65535
    ? Effect.succeed(RunnerAddress.make(ipv6 || name || "127.0.0.1", port))
    : new ClusterError({ message: `"${text}" is no address for a node. Write host:port, as in 10.0.0.5:34431.` })
}

const node = Effect.fnUntraced(function* (options: Options) {
  // A trial opens no port.
  if (yield* Containment) return layerSingle
  const address = yield* readAddress(options.address)
  const listen = options.listen === undefined ? address : yield* readAddress(options.listen)
  if (["0.0.0.0", "::"].includes(address.host)) {
    const cure = "Give this machine's own address, and put that one in the listen option or CLUSTER_LISTEN."
    return yield* new ClusterError({ message: `Other nodes cannot reach this one at ${address.host}. ${cure}` })
  }
  if ((yield* SqlClient).driver === "pglite") {
    return yield* new ClusterError({ message: "Nodes cannot share the embedded store. Set DATABASE_URL." })
  }
  const shardingConfig = {
    ...timing,
    runnerAddress: Option.some(address),
    runnerListenAddress: Option.some(listen),
    ...options.sharding
  }
  const runner = NodeClusterSocket.layer({ storage: "byo", shardingConfig }).pipe(
    Layer.provideMerge(messages),
    Layer.provide(withPrefix(SqlRunnerStorage.layerStorage)),
    Layer.provide(ShardingConfig.layer(shardingConfig)),
    Layer.catch((error) => {
      const why = error._tag === "SocketServerError" ? error.reason.cause : error.message
      const message = `The node at ${listen.host}:${listen.port} could not start. ${why}. It needs a free port on this machine.`
      return Layer.effectContext<Services, ClusterError, never>(Effect.fail(new ClusterError({ message })))
    }),
    Layer.provide(layerTables)
  )
  return Layer.provideMerge(Layer.merge(layerScheduler, layerWatchdog), runner)
})

/** Makes this process a node of the cluster on the store's PostgreSQL database, in tables named `spec_agents_cluster_*`. */
export const layer = (options: Options): Layer.Layer<Services, ClusterError, SqlClient> => Layer.unwrap(node(options))

/** The same services for a process that has its database to itself. It opens no port, and works on the embedded store. */
export const layerSingle: Layer.Layer<Services, ClusterError, SqlClient> = Sharding.layer.pipe(
  Layer.provideMerge(Runners.layerNoop),
  Layer.provideMerge(messages),
  Layer.provide([RunnerStorage.layerMemory, RunnerHealth.layerNoop]),
  Layer.provide([ShardingConfig.layer(timing), layerTables])
)

const setting = (name: string) => Effect.orDie(Config.String(name).pipe(Config.withDefault("")))

/** The options that `CLUSTER` and `CLUSTER_LISTEN` give, if the first is set. */
export const config: Effect.Effect<Options | undefined> = Effect.zipWith(
  setting("CLUSTER"),
  setting("CLUSTER_LISTEN"),
  (address, listen) => (address ? { address, listen: listen || undefined } : undefined)
)

/** A node at `CLUSTER`, or else `layerSingle`. */
export const layerConfig: Layer.Layer<Services, ClusterError, SqlClient> = Layer.unwrap(
  Effect.map(config, (options) => (options ? layer(options) : layerSingle))
)

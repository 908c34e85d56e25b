import * as Entity from "effect/cluster/Entity"
import { Sharding } from "effect/cluster/Sharding"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Rpc from "effect/rpc/Rpc"
import { DueRun, RunScheduler } from "#agent"

// The message is not stored: a run stays due until it is claimed, so one that is lost is sent again.
const AgentRun = Entity.make("spec-agents/AgentRun", [Rpc.make("Wake", { payload: DueRun })])

/** One node looks for runs that are due, and each goes on at the node that has its shard. */
export const layerScheduler: Layer.Layer<never, never, Sharding> = Layer.effect(
  RunScheduler,
  Sharding.useSync((sharding): RunScheduler => ({
    // A node drops all its shards when the database takes a second to answer, and shards that move are nobody's.
    mayStall: true,
    elect: (work) => sharding.registerSingleton("spec-agents/Recovery", work),
    place: Effect.fnUntraced(function* (wake) {
      const handlers = AgentRun.of({ Wake: ({ payload }) => wake(payload) })
      yield* sharding.registerEntity(AgentRun, Effect.succeed(handlers), { maxIdleTime: "5 seconds" })
      const clientOf = yield* sharding.makeClient(AgentRun)
      return (run: DueRun) =>
        clientOf(run.runId)
          .Wake(run)
          .pipe(
            Effect.timeout("2 seconds"),
            Effect.catchCause((cause) => Effect.logDebug("A run's node did not answer", cause))
          )
    })
  }))
)

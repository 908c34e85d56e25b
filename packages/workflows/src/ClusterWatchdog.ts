import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { SqlClient } from "effect/sql/SqlClient"

// A frozen node keeps its connections, and with them its row locks. Each node sends this statement every second, so
// the server's own record of when it last did tells who is frozen. A slow transaction of a live node is left alone.
const mark = "/* spec-agents watchdog */"
const cutOffFrozenNodes = `${mark}
  with sessions as (
    select split_part(application_name, '#', 1) as node, * from pg_stat_activity where datname = current_database())
  select node, pg_terminate_backend(pid) from sessions
  where xact_start is not null and node in (
    select node from sessions
    where starts_with(node, 'spec-agents/') and starts_with(query, '${mark}')
      and node <> split_part(current_setting('application_name'), '#', 1)
    group by node having max(state_change) < now() - interval '5 seconds')`

const watch = Effect.gen(function* () {
  // A connection of its own, since the rest of the pool may be waiting for those very locks.
  const connection = yield* (yield* SqlClient).reserve
  while (true) {
    const ended = yield* connection.executeValuesUnprepared(cutOffFrozenNodes, [])
    for (const [node] of ended) yield* Effect.logWarning(`The node ${node} is silent, so its transaction was ended.`)
    yield* Effect.sleep("1 second")
  }
})

/** Rolls back the open transactions of any node that has been silent for five seconds. */
export const layerWatchdog: Layer.Layer<never, never, SqlClient> = Layer.effectDiscard(
  Effect.scoped(watch).pipe(
    Effect.catch((error) => Effect.logWarning(`Frozen nodes cannot be looked for just now. ${error.message}`)),
    Effect.andThen(Effect.sleep("1 second")),
    Effect.forever,
    Effect.forkScoped
  )
)

import type { PgliteClient } from "@effect/sql-pglite/PgliteClient"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { SqlClient } from "effect/sql/SqlClient"
import { layerBeside, loadEmbedded } from "#store"
import { failingAs } from "../failure.ts"
import { undoChanges } from "./changeLog.ts"
import { connect, type Copier, type Copy } from "./copy.ts"

const dumpOf = (sql: SqlClient) =>
  Effect.andThen(
    sql`checkpoint`,
    Effect.promise(() => (sql as unknown as PgliteClient).pglite.dumpDataDir("none"))
  )

/** An empty database's files. Making them takes seconds, so a process does it once. */
let empty: Blob | undefined

/** Each copy is a PGlite in memory. Starting one takes a second, so one that can be put back as it was is used again. */
export const onEmbedded: Copier = Effect.fnUntraced(function* (fill) {
  const lifetime = yield* Effect.scope

  const start = Effect.fnUntraced(function* (dump: Blob | undefined) {
    const scope = yield* Scope.fork(lifetime)
    const admin = yield* Scope.provide(connect(yield* Effect.promise(() => loadEmbedded(undefined, { dump }))), scope)
    if (!dump) empty = yield* dumpOf(admin)
    const copy: Copy = { admin, driver: Layer.provideMerge(layerBeside(), Layer.succeed(SqlClient, admin)) }
    return { copy, close: Scope.close(scope, Exit.void) }
  }, failingAs("A throwaway database could not be started"))

  const origin = yield* start(empty)
  yield* fill(origin.copy)
  const dump = yield* failingAs("The starting data could not be copied")(dumpOf(origin.copy.admin))
  const idle = [origin]

  const giveBack = (used: typeof origin) =>
    Effect.flatMap(undoChanges(used.copy.admin), (isAsNew) =>
      isAsNew ? Effect.sync(() => idle.push(used)) : used.close
    )
  const take = Effect.suspend(() => (idle.length > 0 ? Effect.succeed(idle.pop()!) : start(dump)))
  return Effect.map(Effect.acquireRelease(take, giveBack), ({ copy }) => copy)
})

import { PgClient } from "@effect/sql-pg"
import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Exit, Layer, Logger, Redacted, Schedule, Scope } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { TestClock } from "effect/testing"
import { AgentStore } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { serverUrl, throwawayUrl } from "./databases.ts"
import { asAda, minute, started } from "./fixtures.ts"
import { pgbouncer, pooled } from "./pgbouncer.ts"

const node = Effect.fnUntraced(function* (url: string) {
  const scope = yield* Scope.fork(yield* Effect.scope)
  const services = yield* Layer.buildWithScope(Layer.fresh(Store.layerPostgres({ url })), scope)
  const [{ runs }, sql] = [Context.get(services, AgentStore), Context.get(services, SqlClient)]
  const due = Effect.map(runs.due({ agents: ["desk"], decidedBy: 0, limit: 9 }), (all) => all.map(({ runId }) => runId))
  return { services, runs, sql, due, stop: Scope.close(scope, Exit.void) }
})

/** The URL of a new database after these statements, whose sessions start with this setting. */
const databaseWith = Effect.fnUntraced(function* (setting: string, ...statements: Array<string>) {
  const url = yield* throwawayUrl
  const send = SqlClient.use((sql) => Effect.forEach(statements, (text) => sql.unsafe(text)))
  yield* Effect.provide(send, PgClient.layer({ url: Redacted.make(url) }))
  return Object.assign(new URL(url), { search: `options=${encodeURIComponent(`-c ${setting}`)}` }).href
})

// Every server has this role, which may not see what other sessions do.
const plainRole = ["role=pg_read_all_settings", "grant all on schema public to pg_read_all_settings"] as const

/** A node that holds a run, and another that watches. */
const twoNodes = Effect.fnUntraced(function* ({ through = Effect.succeed<string>, database = throwawayUrl } = {}) {
  const url = yield* database
  const [worker, watcher] = [yield* node(yield* through(url)), yield* node(url)]
  const { run } = yield* Effect.provide(started(), worker.services)
  const sessions = watcher.sql`
    select pid from pg_stat_activity, spec_agents_runs where starts_with(application_name, holder)`
  const until = (isThere: boolean) =>
    TestClock.withLive(
      Effect.repeat(sessions, { until: (rows) => rows.length > 0 === isThere, schedule: Schedule.spaced(20) })
    )
  const dueAfter = (millis: number) => Effect.andThen(TestClock.adjust(millis), watcher.due)
  return { worker, watcher, run, sessions, until, dueAfter }
})

const rule = (name: string, body) =>
  it.effect(name, () => Effect.provide(asAda(Effect.scoped(Effect.gen(body))), Logger.layer([])))

describe.skipIf(!serverUrl)("a node's lease", () => {
  rule("ends a second after its connections are found closed, and not before", function* () {
    const { worker, watcher, run, until, dueAfter } = yield* twoNodes()
    expect([yield* dueAfter(0), yield* dueAfter(2000)]).toEqual([[], []])
    yield* Effect.andThen(worker.stop, until(false))
    expect([yield* dueAfter(0), yield* dueAfter(999), yield* dueAfter(1)]).toEqual([[], [], ["run"]])
    expect((yield* watcher.runs.claim({ ...run, leaseUntil: minute })).run.epoch).toBe(2)
    expect([yield* dueAfter(0), yield* dueAfter(2000)]).toEqual([[], []])
  })

  rule("is left alone once an earlier release has claimed the run, which names no node", function* () {
    const { worker, watcher, until, dueAfter } = yield* twoNodes()
    yield* Effect.andThen(worker.stop, until(false))
    yield* watcher.sql`update spec_agents_runs set epoch = epoch + 1`
    expect([yield* dueAfter(0), yield* dueAfter(2000)]).toEqual([[], []])
  })

  rule("outlasts the loss of all its connections, since it connects again by itself", function* () {
    const { watcher, sessions, until, dueAfter } = yield* twoNodes()
    yield* watcher.sql`select pg_terminate_backend(pid, 10000) from (${sessions}) as lost`
    expect(yield* dueAfter(0)).toEqual([])
    yield* until(true)
    expect([yield* dueAfter(2000), yield* dueAfter(2000)]).toEqual([[], []])
  })

  rule("is judged rightly by a role that sees only the names of other sessions", function* () {
    const { worker, until, dueAfter } = yield* twoNodes({ database: databaseWith(...plainRole) })
    expect([yield* dueAfter(0), yield* dueAfter(2000)]).toEqual([[], []])
    yield* Effect.andThen(worker.stop, until(false))
    expect([yield* dueAfter(0), yield* dueAfter(1000)]).toEqual([[], ["run"]])
  })

  for (const [where, database] of Object.entries({
    "the list of sessions is denied": databaseWith(...plainRole, "revoke select on pg_stat_activity from public"),
    "sessions go by other names": databaseWith(
      "search_path=public,pg_catalog",
      "create view pg_stat_activity as select 'proxy' as application_name"
    )
  }))
    rule(`runs its full time where ${where}`, function* () {
      const { dueAfter } = yield* twoNodes({ database })
      expect([yield* dueAfter(0), yield* dueAfter(2000), yield* dueAfter(minute)]).toEqual([[], [], ["run"]])
    })

  rule("still runs out once the list of sessions is taken away", function* () {
    const { watcher, dueAfter } = yield* twoNodes({ database: databaseWith(...plainRole) })
    yield* watcher.sql.withTransaction(
      Effect.andThen(watcher.sql`set local role none`, watcher.sql`revoke select on pg_stat_activity from public`)
    )
    expect([yield* dueAfter(0), yield* dueAfter(minute)]).toEqual([[], ["run"]])
  })

  if (pgbouncer)
    rule("runs its full time behind a pooler, where sessions say nothing of a node", function* () {
      const { worker, dueAfter } = yield* twoNodes({ through: pooled })
      yield* worker.stop
      expect([yield* dueAfter(0), yield* dueAfter(2000), yield* dueAfter(minute)]).toEqual([[], [], ["run"]])
    })
})

import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as CircuitBreaker from "effect/persistence/CircuitBreaker"
import * as RateLimiter from "effect/persistence/RateLimiter"
import * as Predicate from "effect/Predicate"
import { MinimumLogLevel } from "effect/References"
import type { Scope } from "effect/Scope"
import type { SqlClient } from "effect/sql/SqlClient"
import * as Statement from "effect/sql/Statement"
import { type CurrentPrincipal, DeclarationError, Mount, Principal, type Refusal } from "effect-spec-agents"
import { AgentStore } from "effect-spec-agents/agent"
import type { App } from "effect-spec-agents/app"
import { Containment, Refused } from "#kernel"
import { Throwaway } from "#store"
import type { Case, Data } from "../../Case.ts"
import type { Suite } from "../../Suite.ts"
import { marker } from "../data/changeLog.ts"
import { build, type Copy } from "../data/copy.ts"
import { messageOf, rootOf } from "../failure.ts"

/** The app, started on a copy and kept from reaching out. */
export interface Sandbox {
  readonly services: Context.Context<App.Services>
  /** The calls that were refused for want of a stand-in. */
  readonly refused: ReadonlySet<string>
  /** Why a call last failed as `internal`. Its caller is not told, so this is taken from the log. */
  readonly lastBug: () => string
}

/** Lets a client send a statement only once it has shown that it is connected to a copy. */
const onlyOnCopies = (suite: string): Statement.Transformer => {
  const checked = new WeakSet<object>()
  const problem =
    "the app has a SqlClient on a database of its own, which a trial may not touch; use a Store Layer, or read the client's URL from DATABASE_URL through Config."
  return (statement, sql) =>
    checked.has(sql)
      ? Effect.succeed(statement)
      : sql`select 1 from pg_namespace where nspname = ${marker}`.pipe(
          Effect.provideService(Statement.CurrentTransformer, undefined),
          Effect.orDie,
          Effect.flatMap(([isCopy]) => (isCopy ? Effect.void : Effect.die(new DeclarationError(suite, problem)))),
          Effect.map(() => (checked.add(sql), statement))
        )
}

/** The app's settings, with the copy's `DATABASE_URL`. */
const settingsFor = ({ urls }: Copy) =>
  ConfigProvider.ConfigProvider.useSync((own) =>
    urls ? ConfigProvider.orElse(ConfigProvider.fromUnknown({ DATABASE_URL: urls.app }), own) : own
  )

/** The app's own would carry one trial's calls into the next, and may be shared with its servers. */
const counters = Layer.merge(
  CircuitBreaker.layerStoreMemory(),
  Layer.provide(RateLimiter.layer, RateLimiter.layerStoreMemory)
)

/** `services` go under the app's Layer, as its model does. */
export const openSandbox: (
  suite: Suite,
  copy: Copy,
  options: { readonly services: Context.Context<never>; readonly standIns?: Case["standIns"] }
) => Effect.Effect<Sandbox, unknown, Scope> = Effect.fnUntraced(function* (suite, copy, { services, standIns }) {
  const refused = new Set<string>()
  const containment: Containment = {
    allowed: new Set(suite.allow),
    standIns: new Map(
      Object.entries({ ...suite.standIns, ...standIns }).map(([name, given]) => [
        name,
        Predicate.isFunction(given) ? (given as (input: unknown) => unknown) : () => structuredClone(given)
      ])
    ),
    onRefused: (name) => void refused.add(name)
  }
  let bug: unknown = "See the log."
  const witness = Logger.make(({ cause, logLevel }) => {
    if (logLevel === "Error" && cause.reasons.length > 0) bug = Cause.squash(cause)
  })
  // What an app says as it starts would be said for every trial.
  const walls = Context.merge(Context.make(MinimumLogLevel, "Error"), services).pipe(
    Context.add(Logger.CurrentLoggers, new Set([...(yield* Logger.CurrentLoggers), witness])),
    Context.add(Containment, containment),
    Context.add(Throwaway, copy.driver),
    Context.add(Statement.CurrentTransformer, onlyOnCopies(suite.name)),
    Context.add(ConfigProvider.ConfigProvider, yield* settingsFor(copy))
  )
  const started = yield* build(Layer.provideMerge(suite.app.layer, Layer.succeedContext(walls)))
  return { services: Context.merge(started, yield* build(counters)), refused, lastBug: () => rootOf(bug) }
})

/** Decides an approval of the current principal's, in place of whoever would be asked. */
export const decide = (id: string, approve: boolean): Effect.Effect<unknown, unknown, AgentStore | CurrentPrincipal> =>
  Effect.flatMap(Clock.currentTimeMillis, (at) =>
    AgentStore.use(({ approvals }) => approvals.decide(id, approve ? "approved" : "denied", { by: "eval", at }))
  )

export const queryOn =
  (sql: SqlClient): Data["query"] =>
  (text, params) =>
    Effect.runPromise(Effect.mapError(sql.unsafe(text, params), (cause) => new Error(messageOf(cause), { cause })))

/** The copy for a case's own functions. */
export const dataOf: (
  app: App.Any,
  sandbox: Sandbox,
  copy: Copy,
  principal: Principal
) => Effect.Effect<Data, never, Scope> = Effect.fnUntraced(function* (app, { services, lastBug }, copy, principal) {
  const mount = yield* Effect.provideContext(Mount.make(app.specs, "http", app.mount("http")), services)
  const call = (tool: string, args: object) =>
    Effect.catch(mount.call(tool, args), (refusal) => {
      const { approvalId, code } = refusal.error
      if (code === "internal") return Effect.fail(new Error(lastBug()))
      return approvalId ? Effect.andThen(decide(approvalId, true), mount.call(tool, args)) : Effect.fail(refusal)
    })
  return {
    call: (tool, args = {}, as = principal) =>
      call(tool, args).pipe(
        Effect.mapError((error) => (error instanceof Error ? error : new Refused(error as Refusal.Refusal))),
        Effect.provideService(Principal, as),
        Effect.runPromiseWith(services)
      ),
    query: queryOn(copy.admin)
  }
})

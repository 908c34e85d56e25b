import * as Config from "effect/Config"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { MinimumLogLevel } from "effect/References"
import * as Scope from "effect/Scope"
import { SqlClient } from "effect/sql/SqlClient"
import { attempt } from "#kernel"
import type { Model } from "../../Case.ts"
import { EvalError } from "../../EvalError.ts"
import type { Suite } from "../../Suite.ts"
import { type Column, marker, readColumns, resetSession, runScript, startLog } from "../data/changeLog.ts"
import { build, type Copy, type Lend } from "../data/copy.ts"
import { onEmbedded } from "../data/embedded.ts"
import type { Rules } from "../data/endState.ts"
import { onPostgres } from "../data/postgres.ts"
import { failingAs } from "../failure.ts"
import type { LoadModel } from "./assistants.ts"
import { openSandbox, queryOn } from "./sandbox.ts"

/** What the trials of a suite share. */
export interface Bench {
  readonly suite: Suite
  readonly lend: Lend
  readonly rules: Rules
  /** Each is built when it is first needed, so a suite of recordings needs no key. */
  readonly models: { readonly agent: LoadModel; readonly user: LoadModel; readonly judge: LoadModel }
}

const setUp = ({ setup }: Suite, { admin, urls }: Copy) => {
  if (setup === undefined) return Effect.void
  if (typeof setup === "string") return runScript(admin, setup)
  const work = attempt(() => (Effect.isEffect(setup) ? setup : setup({ url: urls?.admin, query: queryOn(admin) })))
  return Effect.provideService(work, SqlClient, admin)
}

const checkRules = ({ columns, ignore, ordered }: Rules) => {
  const tableOf = new Map(columns.map(({ table, column }) => [`${table}.${column}`, table]))
  const names = new Set([...tableOf].flat())
  const parents = Object.entries(ordered).map(([path, parent]) => `${tableOf.get(path)}.${parent}`)
  const unknown = [...ignore, ...Object.keys(ordered), ...parents].find((name) => !names.has(name))
  return unknown === undefined
    ? Effect.void
    : new EvalError({ message: `The suite's ignore or ordered names "${unknown}", which is no table or column.` })
}

/** Makes the starting data: an empty database, after the suite's `setup` and one start of the app. */
export const openBench: (suite: Suite) => Effect.Effect<Bench, EvalError, Scope.Scope> = Effect.fnUntraced(
  function* (suite) {
    const scope = yield* Effect.scope
    const once = (model: Model) =>
      Effect.cached(Scope.provide(build(model), scope).pipe(failingAs("The model could not be set up")))
    // An app has no `model` only where its agents name their own.
    const agent = yield* once(suite.model ?? (suite.app.model as Model))
    const models = {
      agent,
      user: suite.userModel ? yield* once(suite.userModel) : agent,
      judge: suite.judgeModel ? yield* once(suite.judgeModel) : agent
    }
    if (suite.cases.some(({ model }) => !model)) yield* agent

    let columns: ReadonlyArray<Column> = []
    const fill = Effect.fnUntraced(function* (origin: Copy) {
      const { admin } = origin
      yield* Effect.andThen(admin`create schema ${admin(marker)}`, setUp(suite, origin)).pipe(
        // On the embedded database the app has the same session, which the setup may have changed.
        Effect.andThen(resetSession(admin)),
        failingAs("The suite's setup failed")
      )
      yield* Effect.scoped(openSandbox(suite, origin, { services: Context.empty() })).pipe(
        failingAs("The app did not start on an empty database")
      )
      columns = yield* Effect.andThen(startLog(admin), readColumns(admin)).pipe(
        failingAs("The tables cannot be watched. Set adminUrl to a role that owns them, or to a superuser")
      )
    })

    const url = Option.getOrUndefined(yield* Effect.orDie(Config.option(Config.String("DATABASE_URL"))))
    const server = url || suite.adminUrl
    const quietly = Effect.provideService(MinimumLogLevel, "Warn")
    const lend = yield* quietly((server ? onPostgres(server, suite.adminUrl ?? server) : onEmbedded)(fill))
    const rules = { columns, ignore: suite.ignore ?? [], ordered: suite.ordered ?? {} }
    yield* checkRules(rules)
    return { suite, lend: quietly(lend), rules, models }
  }
)

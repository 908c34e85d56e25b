import { LanguageModel } from "effect/ai/LanguageModel"
import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Config from "effect/Config"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { SpecRegistry } from "effect-spec-agents"
import { Models } from "effect-spec-agents/models"
import { Maintenance, Store } from "effect-spec-agents/store"
import { App } from "effect-spec-agents/app"
import { blueprintOf, type ModelChoice, modelChoices, withSubAgents } from "#agent"
import { noSqlStore } from "#store"
import { isAppMissing } from "../internal/appModule.ts"
import { Failure } from "../internal/failure.ts"
import { describeFinding, type Finding } from "../internal/finding.ts"
import { checkModel } from "../internal/modelCheck.ts"
import { write, writeJson } from "../internal/output.ts"
import { build, type Session, type Subcommand } from "../internal/session.ts"

type Report = (finding: Finding) => Effect.Effect<void, never, Command.Environment>

const failed = (check: string, message: string): Finding => ({ check, status: "failed", message })

/** What a program without an app module gets from `Store.layerConfig()` and `Models.layerConfig`. */
const appOfEnvironment = Effect.map(
  Effect.option(Config.orElse(Config.Redacted("DATABASE_URL"), () => Config.Redacted("DATA_DIR"))),
  (database): App.Any =>
    App.make({
      specs: SpecRegistry.make(),
      layer: Option.isSome(database) ? Store.layerConfig() : Layer.empty,
      model: Models.layerConfig
    })
)

/** Says whether the app may be started: that would migrate its store, which a check must not do to one in use. */
const checkDatabase = Effect.fnUntraced(
  function* (app: App.Any, report: Report) {
    const store = Context.get(yield* build(Maintenance.layerOf(app.layer)), Maintenance)
    const { migrations } = yield* Effect.mapError(store.status, ({ message }) => message)
    const count = (wanted: string) => migrations.filter(({ state }) => state === wanted).length
    if (count("incompatible") > 0) {
      return yield* Effect.fail("A later release has migrated it. Upgrade effect-spec-agents, or restore a backup.")
    }
    const [check, isBehind] = ["database", count("pending") > 0 && count("applied") > 0]
    const state = count("pending") > 0 ? "and the app will make its tables" : "and its tables are up to date"
    const cure = 'Run "spec-agents store migrate", and then this again to check the rest of the app.'
    yield* report(
      isBehind
        ? { check, status: "warning", message: "It answers, but its tables are an earlier release's.", cure }
        : { check, status: "ok", message: `It answers, ${state}.` }
    )
    return !isBehind
  },
  (checked, _, report) =>
    Effect.catch(Effect.scoped(checked), (message) =>
      message === noSqlStore
        ? Effect.as(report({ check: "database", status: "ok", message: "The app uses no SQL store." }), true)
        : Effect.as(report(failed("database", message)), false)
    )
)

/** Each model of the app's agents once for each way in which it is asked, with the agents that ask it so. */
const choicesOf = Effect.fnUntraced(function* (app: App.Any, report: Report) {
  const askers = new Map<string, { readonly choice: ModelChoice; readonly agents: Array<string> }>()
  for (const agent of withSubAgents(app.agents)) {
    const choices = yield* Effect.catch(modelChoices(blueprintOf(agent)), ({ message }) =>
      Effect.as(report(failed(agent.name, message)), [])
    )
    for (const choice of choices) {
      const key = JSON.stringify(choice)
      askers.set(key, { choice, agents: [...(askers.get(key)?.agents ?? []), agent.name] })
    }
  }
  return askers.size > 0 ? [...askers.values()] : [{ choice: {}, agents: [] }]
})

const examine = Effect.fnUntraced(function* (app: App.Any, named: ReadonlyArray<string>, report: Report) {
  const orReport = <A>(check: string, layer: Layer.Layer<A, unknown>) =>
    Effect.catch(build(layer), (message) => Effect.as(report(failed(check, message)), Context.empty()))

  const mayStart = yield* checkDatabase(app, report)
  // The app's Layer may hold prices and providers of its own.
  const own = mayStart ? yield* orReport("app", app.layer) : Context.empty()
  // The app's `model` may be a script, which would stand in for the models that are named.
  const services = named.length > 0 ? own : Context.merge(yield* orReport("model", app.model), own)
  const hasDefault = Option.isSome(Context.getOption(services, LanguageModel))
  const choices =
    named.length > 0 ? named.map((model) => ({ choice: { model }, agents: [] })) : yield* choicesOf(app, report)
  for (const { choice, agents } of choices) {
    if (!hasDefault && !("model" in choice || "provider" in choice)) continue
    const finding = yield* Effect.provideContext(checkModel(choice), services as Context.Context<LanguageModel>)
    yield* report({ ...finding, agents })
  }
}, Effect.scoped)

const models = Argument.String("model").pipe(
  Argument.withDescription("Try these provider:model ids in place of the app's"),
  Argument.variadic()
)

/** Tries the database and each model for real, and names the cure for what fails. */
export const doctor = (session: Session): Subcommand<"doctor"> =>
  Command.make(
    "doctor",
    { models },
    Effect.fnUntraced(function* ({ models }) {
      const app = yield* Effect.catchIf(session.app, isAppMissing, () => appOfEnvironment)
      const failures: Array<string> = []
      yield* examine(app, models, (finding) => {
        if (finding.status === "failed") failures.push(finding.check)
        return session.json ? writeJson(finding, true) : write(`${describeFinding(finding)}\n`)
      })
      if (failures.length === 0) return
      const error = { code: "check_failed", message: `These need attention: ${failures.join(", ")}.` }
      return yield* new Failure({ exitCode: 12, error })
    })
  ).pipe(Command.withDescription("Check the database, and have each model call a tool"))

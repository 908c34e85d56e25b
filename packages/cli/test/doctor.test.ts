import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { SpecRegistry } from "effect-spec-agents"
import { Agent, AgentStore, AgentTool } from "effect-spec-agents/agent"
import { App } from "effect-spec-agents/app"
import { Models, Prices } from "effect-spec-agents/models"
import { Store } from "effect-spec-agents/store"
import { scriptedModel } from "effect-spec-agents/testing"
import { apiKey, serve, vendors } from "../../models/test/vendors.ts"
import { pglite } from "../../store/test/databases.ts"
import { run } from "./running.ts"

/** A scripted vendor that calls the tool, and then repeats its result. */
const obedient = ({ history }) =>
  history.at(-1).type === "result" ? { text: history.at(-1).text } : { calls: [{ name: "get_word", arguments: "{}" }] }

const appWith = (options = {}) =>
  App.make({
    specs: SpecRegistry.make(),
    agents: [Agent.make("desk", {})],
    layer: AgentStore.layerMemory,
    model: Models.layerConfig,
    ...options
  })

const doctor = (app, env = {}, ...words) =>
  Effect.promise(async () => {
    const { out, code } = await run(app, ["doctor", "--json", ...words], "", env)
    expect(out).not.toContain(apiKey)
    const findings = out.match(/.+/g).map((line) => JSON.parse(line))
    return {
      code,
      findings: findings.filter(({ check }) => check),
      of: (name) => findings.find(({ check }) => check === name)
    }
  })

it.live.each(vendors)("%s takes a tool round, whose usage is reported with its price", (vendor) =>
  Effect.gen(function* () {
    const { env, requests } = yield* serve(vendor, obedient)
    const layer = Layer.merge(AgentStore.layerMemory, Prices.layer({ [env.MODEL]: { input: 1, output: 10 } }))
    const { code, of } = yield* doctor(appWith({ layer }), env)
    expect([code, requests.length]).toEqual([0, 2])
    expect(of(env.MODEL)).toMatchObject({ status: "ok", agents: ["desk"], usage: { outputTokens: 20 }, usd: 0.0004 })
  })
)

it.live("a person reads each check with its cure, and a model without a price is only a warning", () =>
  Effect.gen(function* () {
    const { env } = yield* serve("openai-compatible", obedient)
    expect(yield* Effect.promise(() => run(appWith(), "doctor", "", env))).toEqual({
      code: 0,
      errors: "",
      out: `ok       database
         The app uses no SQL store.
warning  ${env.MODEL} (desk)
         It called a tool and used the result. 200 tokens in, 20 out, no known price.
         For budgets in dollars, give its price: Prices.layer({ "${env.MODEL}": { input, output } }).
`
    })
  })
)

it.live.each([
  ["key_refused", { status: 401, message: `Bad key ${apiKey}` }, "ANTHROPIC_API_KEY"],
  ["unknown_model", { status: 404, message: "model: claude-2" }, "list of models"],
  ["quota_exhausted", { status: 400, message: "Your credit balance is too low" }, "Add credit"],
  ["rate_limited", { status: 429 }, "rate limit"],
  ["provider_down", { status: 529 }, "fallback"],
  ["unreachable", "drop", "ANTHROPIC_BASE_URL"],
  ["request_refused", { status: 400, message: "temperature is not supported" }, "`temperature`"],
  ["broken_reply", { text: "Hal", breakOff: "close" }, "proxy"],
  ["truncated", { text: "Hm", finish: "length" }, "maxTokens"],
  ["no_tool_call", { text: "I have no tools." }, "takes tools"]
])("%s fails the check at the first try, with its cure", ([cause, reply, cure]) =>
  Effect.gen(function* () {
    const { env, requests } = yield* serve("anthropic", () => reply)
    const { code, of } = yield* doctor(appWith(), env)
    expect([code, requests.length]).toEqual([12, 1])
    expect(of(env.MODEL)).toMatchObject({ status: "failed", code: cause, cure: expect.stringContaining(cure) })
    if (reply.status) expect(of(env.MODEL).message).toContain(`${reply.status}`)
  })
)

it.live("sub-agents' models and fallbacks are tried too, each once and under its agent's settings", () =>
  Effect.gen(function* () {
    const { env, requests } = yield* serve("openai-compatible", obedient)
    const clerk = Agent.make("clerk", { model: "small", temperature: 0.5, fallback: "openai-compatible:spare" })
    const agents = [
      Agent.make("desk", { tools: [AgentTool.make(clerk, { description: "Asks." })] }),
      Agent.make("till", {})
    ]
    const { findings } = yield* doctor(appWith({ agents }), env)
    expect(findings.slice(1).map(({ check, agents }) => `${check} ${agents}`)).toEqual([
      `${env.MODEL} desk,till`,
      "openai-compatible:small clerk",
      "openai-compatible:spare clerk"
    ])
    expect(requests.map(({ body }) => body.temperature)).toEqual([undefined, undefined, 0.5, 0.5, 0.5, 0.5])
  })
)

it.live("a missing key is named, and does not keep the other models from being tried", () =>
  Effect.gen(function* () {
    const [{ env }, other] = [yield* serve("openai-compatible", obedient), yield* serve("anthropic", [])]
    const agents = [Agent.make("desk", {}), Agent.make("clerk", { model: env.MODEL })]
    const { code, of } = yield* doctor(appWith({ agents }), { ...env, ...other.env, ANTHROPIC_API_KEY: "" })
    expect([code, of("model").message]).toEqual([12, expect.stringContaining("ANTHROPIC_API_KEY")])
    expect(of(env.MODEL).usage.outputTokens).toBe(20)
  })
)

it.live("models that are named take the place of the app's, and a script is not passed off as a provider", () =>
  Effect.gen(function* () {
    const [{ env }, app] = [
      yield* serve("openai-compatible", obedient),
      appWith({ model: scriptedModel(["Hi"]).layer })
    ]
    expect((yield* doctor(app, env)).findings[1]).toMatchObject({
      status: "warning",
      message: expect.stringContaining("script")
    })
    const { findings } = yield* doctor(app, env, "openai-compatible:other")
    expect(findings.slice(1)).toMatchObject([{ check: "openai-compatible:other", usage: { outputTokens: 20 } }])
  })
)

describe("the database", () => {
  it.live("is tried, and one that is in use is neither migrated nor written to", () =>
    Effect.gen(function* () {
      const [{ env }, database] = [yield* serve("anthropic", obedient), yield* Layer.build(pglite.client)]
      const app = appWith({ layer: Layer.provide(Store.layerSql(), Layer.succeedContext(database)) })
      const [sql, check] = [Context.get(database, SqlClient), doctor(app, env)]
      expect((yield* check).of("database")).toMatchObject({
        status: "ok",
        message: expect.stringContaining("will make")
      })
      expect((yield* check).of("database")).toMatchObject({
        status: "ok",
        message: expect.stringContaining("up to date")
      })
      expect(yield* sql`select from spec_agents_runs`).toEqual([])

      yield* sql`delete from spec_agents_migrations where id > 1`
      expect((yield* check).of("database")).toMatchObject({
        status: "warning",
        cure: expect.stringContaining("migrate")
      })
      expect(yield* sql`select id from spec_agents_migrations`).toEqual([{ id: 1 }])

      yield* sql`insert into spec_agents_migrations (id, name, additive) values (900, 'later', false)`
      expect((yield* check).of("database")).toMatchObject({
        status: "failed",
        message: expect.stringContaining("Upgrade")
      })
    })
  )

  it.live("that does not answer is named, and the models are tried all the same", () =>
    Effect.gen(function* () {
      const { env } = yield* serve("anthropic", obedient)
      const { origin } = yield* Effect.scoped(serve("anthropic", []))
      const DATABASE_URL = `${origin.replace("http://", "postgres://app:hunter2@")}/app`
      const { code, of } = yield* doctor(appWith({ layer: Store.layerConfig() }), { ...env, DATABASE_URL })
      expect([code, of("database").status, of(env.MODEL).status]).toEqual([12, "failed", "ok"])
      expect(of("database").message).not.toContain("hunter2")
    })
  )
})

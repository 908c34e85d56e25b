import { spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { json } from "node:stream/consumers"
import { PgClient } from "@effect/sql-pg"
import { describe, expect, it } from "@effect/vitest"
import { Config, Deferred, Effect, Fiber, Layer, Redacted, Schema, Stream } from "effect"
import { RateLimiter } from "effect/persistence"
import { SqlClient } from "effect/sql/SqlClient"
import { Permission, Principal, SelectorSpec, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { Agent, AgentStore, Notifications, PrincipalResolver, Recovery, SpecCapability } from "effect-spec-agents/agent"
import { App } from "effect-spec-agents/app"
import { Calculator, FileTools, HttpTools } from "effect-spec-agents/builtins"
import { type Case, runTrials, type Suite, type Trial } from "effect-spec-agents/evals"
import { CircuitBreaker, ResultCache } from "effect-spec-agents/middleware"
import { Store } from "effect-spec-agents/store"
import { Guard, Tool, ToolError } from "effect-spec-agents/tools"
import { Cluster, Workflow, Workflows, WorkflowStore } from "effect-spec-agents/workflows"
import { onTestFinished } from "vitest"
import { listen } from "../../models/test/vendors.ts"
import { serverUrl, throwawayUrl } from "../../store/test/databases.ts"
import { built } from "../../testing/test/built.ts"
import * as Shop from "./shop.ts"
import { byCase, call, doing, obedient, suiteOf, trialsOf, withEnv } from "./shop.ts"

const { argsOf } = await built("packages/evals/test/interrupted.ts", "packages/evals/test/shop.ts")

const temporaryFolder = () => {
  const folder = mkdtempSync(join(tmpdir(), "evals-"))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  return folder
}

const resultOf = ({ transcript }: Trial) => transcript.find((entry) => entry.type === "call")?.result
const placing = { a: { user: doing(call("place", { item: "desk" })), expect: { noRefusals: true } } }

it.live("nothing reaches out of a trial, unless the suite allows it", () =>
  Effect.gen(function* () {
    const reached: Array<string> = []
    const reach = (name: string) => (reached.push(name), { sent: true })
    const origin = yield* listen(({ url }, response) => (reach(`server ${url}`), response.writeHead(404).end()))
    const root = temporaryFolder()
    const Sent = Schema.Struct({ sent: Schema.Boolean })
    const about = { description: "Reaches out.", presenter: Sent }

    class Mail extends ServiceSpec<Mail>()("mail", about)
      .permissions(Permission.SignedIn)
      .service(async () => reach("mail")) {}
    class Lazy extends ServiceSpec<Lazy>()("lazy", about)
      .permissions(Permission.SignedIn)
      .service((): PromiseLike<{ sent: boolean }> => ({
        // oxlint-disable-next-line no-thenable -- as an ORM's query is
        then: (...next) => Promise.resolve(reach("lazy")).then(...next)
      })) {}
    class Peek extends SelectorSpec<Peek>()("peek", { ...about, kind: "one" })
      .selector(async () => reach("peek"))
      .permissions(Permission.SignedIn) {}
    class Text extends ServiceSpec<Text>()("text", about)
      .permissions(Permission.SignedIn)
      .service(() => Effect.sync(() => reach("text"))) {}
    const plain = (name: string) =>
      Tool.make(name, {
        description: "Reaches out.",
        parameters: { to: Schema.optionalKey(Schema.String) },
        handler: async () => reach(name)
      })

    const specs = SpecRegistry.make(Mail, Lazy, Peek, Text)
    const Roamer = Agent.make("roamer", {
      capabilities: [SpecCapability.make(specs)],
      tools: [plain("fax"), plain("trusted"), Calculator.make()],
      toolsets: [HttpTools.make({ hosts: [new URL(origin).host] }), FileTools.make({ root, write: true })],
      mcpServers: { tracker: { url: `${origin}/mcp` } },
      requireApproval: ["fax"]
    })
    const listeners = Layer.merge(
      Notifications.layer({ name: "hook", link: origin, deliver: () => reach("notification") }),
      Layer.effectDiscard(Roamer.on("completed", () => void reach("signal")))
    )
    const layer = Layer.provideMerge(Layer.merge(specs.layer, listeners), Store.layerConfig())
    const app = App.make({ specs, agents: [Roamer], layer, model: obedient })

    const refused = [
      ...["mail", "lazy", "peek", "fax"].map((tool) => call(tool)),
      call("http_get", { url: origin }),
      call("write_file", { path: "a.txt", text: "a" })
    ]
    const stoodIn = [...refused, call("text"), call("tracker__close", { id: 1 })]
    const subscriptions: Case.Grader = async ({ query }) =>
      (await query("select from spec_agents_destinations")).length === 0
    const cases: Parameters<typeof suiteOf>[0] = Object.fromEntries([
      ...refused.map((made) => [`refused ${made.tool}`, { user: doing(made) }]),
      ...stoodIn.map((made) => [made.tool, { user: doing(made), standIns: { [made.tool]: { sent: false } } }]),
      ["echo", { user: doing(call("fax", { to: "Bo" })), standIns: { fax: async ({ to }: { to: string }) => to } }],
      ["denied", { user: doing(call("fax")), standIns: { fax: 1 }, approvals: "deny" }],
      ["real", { user: doing(call("trusted"), call("calculate", { expression: "1+1" })), expect: { noRefusals: true } }]
    ])
    const trials = yield* Effect.promise(() =>
      byCase(suiteOf(cases, { app, allow: ["trusted"], graders: { subscriptions } }))
    )

    expect([reached, readdirSync(root)]).toEqual([["trusted"], []])
    for (const { tool } of refused) {
      const [verdict] = trials[`refused ${tool}`]!.verdicts
      expect(verdict).toEqual({ grader: "standIns", passed: false, message: expect.stringContaining(`"${tool}"`) })
    }
    for (const { tool } of stoodIn)
      expect([tool, trials[tool]!.status, resultOf(trials[tool]!)]).toEqual([tool, "passed", { sent: false }])
    expect(resultOf(trials.echo!)).toBe("Bo")
    expect(resultOf(trials.denied!)).toMatchObject({ error: { code: "denied" } })
    expect(trials.real!.status).toBe("passed")
  })
)

it.live("a server in allow lists its tools, and only a call that is allowed too reaches it", () =>
  Effect.gen(function* () {
    const called: Array<string> = []
    const results = {
      initialize: {
        protocolVersion: "2025-06-18",
        capabilities: { tools: {} },
        serverInfo: { name: "t", version: "1" }
      },
      "tools/list": { tools: ["read", "close"].map((name) => ({ name, inputSchema: { type: "object" } })) },
      "tools/call": { content: [{ type: "text", text: "Done." }] }
    }
    const origin = yield* listen(async (request, response) => {
      if (request.method !== "POST") return response.writeHead(405).end()
      const { id, method, params } = await json(request)
      if (id === undefined) return response.writeHead(202).end()
      if (method === "tools/call") called.push(params.name)
      const answer = method in results ? { result: results[method] } : { error: { code: -32601, message: "No." } }
      response
        .writeHead(200, { "content-type": "application/json" })
        .end(JSON.stringify({ jsonrpc: "2.0", id, ...answer }))
    })
    const mark = join(temporaryFolder(), "started")
    const local = { command: process.execPath, args: ["-e", "fs.writeFileSync(process.argv[1], '')", mark] }
    const agent = Agent.make("roamer", { mcpServers: { tracker: { url: `${origin}/mcp` }, local } })
    const cases = { read: { user: doing(call("tracker__read")) }, close: { user: doing(call("tracker__close")) } }
    const { read, close } = yield* Effect.promise(() =>
      byCase(suiteOf(cases, { agent, allow: ["tracker", "tracker__read"] }))
    )
    expect([called, read!.status, close!.verdicts[0]!.grader, existsSync(mark)]).toEqual([
      ["read"],
      "passed",
      "standIns",
      false
    ])
  })
)

it("no cache, circuit or rate limit carries anything from one trial to the next", async () => {
  const limiter = await Effect.runPromise(Effect.provide(RateLimiter.RateLimiter, Guard.layerMemory))
  let reads = 0
  const about = { description: "Counts.", readOnly: true, contained: true }
  const agent = Agent.make("careful", {
    capabilities: [
      SpecCapability.make(Shop.specs),
      ResultCache.make({ tools: ["count"] }),
      CircuitBreaker.make({ failures: 1 })
    ],
    tools: [
      Tool.make("cached", { ...about, cache: {}, handler: () => ++reads }),
      Guard.tool(
        Tool.make("limited", { ...about, handler: () => "ok" }),
        Guard.rateLimit({ limit: 1, window: "1 hour" })
      ),
      Tool.make("flaky", {
        ...about,
        handler: () => Effect.fail(new ToolError({ code: "unavailable", message: "Down." }))
      })
    ]
  })
  const layer = Layer.merge(Shop.app.layer, Layer.succeed(RateLimiter.RateLimiter, limiter))
  const app = App.make({ specs: Shop.specs, agents: [agent], layer, model: obedient })
  const user = doing(...["count", "cached", "limited", "flaky", "limited", "flaky"].map((tool) => call(tool)))
  const suite = suiteOf(
    { a: { user }, b: { user, given: ({ query }) => query("update orders set status = 'x'") } },
    { app }
  )
  const results = (await trialsOf(suite, { concurrency: 1 })).map(({ transcript }) =>
    transcript.flatMap((entry) => (entry.type === "call" ? (entry.result.error?.code ?? entry.result) : []))
  )
  const rest = ["ok", "unavailable", "rate_limited", "circuit_open"]
  expect(results).toEqual([
    [{ open: 2 }, 1, ...rest],
    [{ open: 0 }, 2, ...rest]
  ])
})

it.live("a trial fires no routine that is due, and opens no port for the cluster", () =>
  Effect.gen(function* () {
    // A node could not start on a port that is taken.
    const address = new URL(yield* listen((_, response) => response.end())).host
    const Nightly = Workflow.make("nightly", { description: "Does nothing." }, () => Effect.void)
    const tasks = [
      { kind: "agent", target: "clerk", prompt: "Hi." },
      { kind: "workflow", target: "nightly", args: {} }
    ] as const
    const due = AgentStore.use(({ routines }) =>
      Effect.forEach(tasks, (task) =>
        routines.save({ id: task.kind, name: task.kind, cron: "0 0 * * *", timeZone: "UTC", task, nextAt: 1 }, 2)
      )
    ).pipe(Effect.provideService(Principal, { id: "ada" }))
    const resolved: Array<unknown> = []
    const resolver = PrincipalResolver.layer((principal) =>
      Effect.sync(() => (resolved.push(principal), { principal }))
    )
    const layer = Layer.merge(Recovery.layer([Shop.Clerk]), Workflows.layer([Nightly])).pipe(
      Layer.provideMerge([
        Layer.effectDiscard(due),
        Layer.provideMerge(WorkflowStore.layerSql, Cluster.layer({ address })),
        resolver,
        obedient
      ]),
      Layer.provideMerge(Shop.app.layer)
    )
    const app = App.make({ specs: Shop.specs, agents: [Shop.Clerk], layer, model: obedient })
    const unfired: Case.Grader = async ({ query }) =>
      expect(await query("select count(*)::int as runs from spec_agents_runs")).toEqual([{ runs: 1 }])
    const trials = yield* Effect.promise(() => trialsOf(suiteOf(placing, { app, graders: { unfired } })))
    expect([trials, resolved]).toMatchObject([[{ status: "passed" }], []])
  })
)

it("a write through a Transactor that is not the SqlClient's is refused", async () => {
  const layer = Layer.provideMerge(Layer.provide(Shop.specs.layer, Transactor.layerNone), Store.layerConfig())
  const app = App.make({ specs: Shop.specs, agents: [Shop.Clerk], layer, model: obedient })
  const [trial] = await trialsOf(suiteOf(placing, { app }))
  expect(trial!.verdicts[0]).toMatchObject({ grader: "standIns", passed: false })
})

it("the app's own data folder is never opened", async () => {
  const dataDir = join(temporaryFolder(), "data")
  const layer = Layer.provideMerge(Shop.specs.layer, Store.layerEmbedded({ dataDir }))
  const app = App.make({ specs: Shop.specs, agents: [Shop.Clerk], layer, model: obedient })
  const [trial] = await trialsOf(suiteOf(placing, { app }))
  expect([trial!.status, existsSync(dataDir)]).toEqual(["passed", false])
})

describe.runIf(serverUrl)("on PostgreSQL", () => {
  const on = <A>(url: string, use: (sql: SqlClient) => Effect.Effect<A, unknown>) =>
    Effect.provide(SqlClient.use(use), PgClient.layer({ url: Redacted.make(url) }), { local: true })
  const tablesIn = (url: string) => on(url, (sql) => sql`select tablename from pg_tables where schemaname = 'public'`)
  const left = (names: ReadonlyArray<string>) =>
    on(
      serverUrl!,
      (sql) => sql`select datname from pg_database where datname in ${sql.in(names)} or oid::text in ${sql.in(names)}`
    )
  const migration = Layer.effectDiscard(SqlClient.use((sql) => sql`create table if not exists own (n int)`))
  const appOn = (store: Layer.Layer<Store.Services, unknown>) =>
    App.make({
      specs: Shop.specs,
      agents: [Shop.Clerk],
      layer: Layer.provideMerge(Layer.merge(Shop.specs.layer, migration), store),
      model: obedient
    })
  const overClient = (client: Layer.Layer<SqlClient, unknown>) =>
    Layer.merge(Store.layerSql(), Transactor.layerSql).pipe(Layer.provideMerge(Layer.provideMerge(migration, client)))
  const collect = (suite: Suite.Suite, url: string) =>
    withEnv({ DATABASE_URL: url })(Stream.runCollect(runTrials(suite)))

  it.live("the app's migrations and writes go to the copy, however its Layer finds its database", () =>
    Effect.gen(function* () {
      const url = yield* throwawayUrl
      const fromConfig = overClient(PgClient.layerConfig({ url: Config.Redacted("DATABASE_URL") }))
      for (const store of [Store.layerConfig(), Store.layerPostgres({ url, migrate: false }), fromConfig]) {
        expect(yield* collect(suiteOf(placing, { app: appOn(store) }), url)).toMatchObject([{ status: "passed" }])
      }
      expect(yield* tablesIn(url)).toEqual([])
    })
  )

  it.live("a client that is bound to the app's own database sends it nothing", () =>
    Effect.gen(function* () {
      const url = yield* throwawayUrl
      const app = appOn(overClient(PgClient.layer({ url: Redacted.make(url) })))
      const { message } = yield* Effect.flip(collect(suiteOf(placing, { app }), url))
      expect(message).toContain("a SqlClient on a database of its own")
      expect(yield* tablesIn(url)).toEqual([])
    })
  )

  it.live("the app keeps its own role and policies, and grading sees the rows that they hide", () =>
    Effect.gen(function* () {
      const role = `eval_${randomUUID().slice(0, 8)}`
      yield* Effect.acquireRelease(
        on(serverUrl!, (sql) => sql.unsafe(`create role ${role} login password 'p'`)),
        () => Effect.orDie(on(serverUrl!, (sql) => sql`drop role ${sql(role)}`))
      )
      const url = Object.assign(new URL(serverUrl!), { username: role, password: "p" }).href
      const setup = `${Shop.tables}
        alter table orders enable row level security;
        create policy first on orders using (id = 1);
        alter table visits enable row level security;
        create policy blind on visits for insert with check (true);
        grant all on all tables in schema public to ${role}`
      const cases = {
        reads: { user: doing(call("count")), expect: { says: ['"open":1'] } },
        writes: { user: doing(call("sql", { text: "insert into visits values ('x', 1)" })), expect: { state: [] } }
      }
      expect((yield* Effect.flip(collect(suiteOf(cases, { setup }), url))).message).toContain("adminUrl")
      const trials = yield* Effect.promise(() =>
        byCase(suiteOf(cases, { setup, adminUrl: serverUrl }), {}, { DATABASE_URL: url })
      )
      expect(trials.reads!.status).toBe("passed")
      expect(trials.writes!.verdicts[0]!.differences).toEqual([{ table: "visits", actual: { page: "x", count: 1 } }])
    })
  )

  it.live("every copy is dropped when a run ends, fails or is interrupted", () =>
    Effect.gen(function* () {
      const names: Array<string> = []
      // A copy gets a new name after each trial, and keeps its id.
      const own = "select oid::text as name from pg_database where datname = current_database()"
      const note = async ({ query }: Pick<Case.Data, "query">) =>
        names.push(...(await query<{ name: string }>(own)).map(({ name }) => name))
      yield* collect(suiteOf({ a: { given: note, user: "Hi." } }, { setup: note }), serverUrl!)
      const setup: Suite.Options["setup"] = (database) => note(database).then(() => database.query("nonsense"))
      const { message } = yield* Effect.flip(collect(suiteOf({ a: { user: "Hi." } }, { setup }), serverUrl!))
      expect(message).toMatch(/setup failed: syntax error/)

      const asked = yield* Deferred.make<void>()
      const user = () => Effect.andThen(Deferred.succeed(asked, undefined), Effect.never)
      const fiber = yield* Effect.forkChild(collect(suiteOf({ a: { given: note, user } }, { setup: note }), serverUrl!))
      yield* Deferred.await(asked)
      expect(yield* left(names)).toHaveLength(2)
      yield* Fiber.interrupt(fiber)
      expect([names.length, yield* left(names)]).toEqual([5, []])
    })
  )

  it("Ctrl-C drops the copies of a plain async program, and then ends it", async () => {
    const child = spawn(process.execPath, argsOf("packages/evals/test/interrupted.ts"), {
      stdio: ["ignore", "pipe", "inherit"]
    })
    onTestFinished(() => void child.kill("SIGKILL"))
    const [exited, names] = [once(child, "exit"), new Array<string>()]
    for await (const line of createInterface(child.stdout)) if (names.push(line) === 2) child.kill("SIGINT")
    expect([names.length, await exited, await Effect.runPromise(left(names))]).toEqual([2, [null, "SIGINT"], []])
  })

  it.live("what a killed run left a day ago is dropped by the next, and a newer one is kept", () =>
    Effect.gen(function* () {
      const nameAt = (time: number) => `spec_agents_eval_${time}_${randomUUID().slice(-12)}`
      const [old, recent] = [nameAt(Date.now() - 25 * 3_600_000), nameAt(Date.now() - 3_600_000)]
      for (const name of [old, recent]) {
        yield* Effect.acquireRelease(
          on(serverUrl!, (sql) => sql`create database ${sql(name)}`),
          () => Effect.orDie(on(serverUrl!, (sql) => sql`drop database if exists ${sql(name)}`))
        )
      }
      yield* collect(suiteOf({ a: { user: "Hi." } }), serverUrl!)
      expect(yield* left([old, recent])).toEqual([{ datname: recent }])
    })
  )
})

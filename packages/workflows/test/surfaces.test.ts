import { Context, Effect, Exit, Layer, Schema, Scope, Stream } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { SpecRegistry } from "effect-spec-agents"
import { PrincipalResolver } from "effect-spec-agents/agent"
import { App } from "effect-spec-agents/app"
import { WorkflowsApi } from "effect-spec-agents/http"
import { Maintenance } from "effect-spec-agents/store"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
import { agent, Cluster, human, phase, Workflow, Workflows, WorkflowStore } from "effect-spec-agents/workflows"
import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { run } from "../../cli/test/running.ts"
import { abruptServer, bearer, eventsOf, serve, using } from "../../http/test/app.ts"
import { databases } from "../../store/test/databases.ts"
import { until } from "./deploying.ts"

const Reply = Workflow.make(
  "reply",
  { description: "Drafts a reply.", args: { text: Schema.String }, result: Schema.String },
  Effect.fnUntraced(function* ({ text }) {
    const draft = yield* phase("Draft", agent(text))
    return `${draft} ${yield* human(`Sign "${draft}" as?`, Schema.NonEmptyString)}`
  })
)

describe.each(databases)("on $name", (database) => {
  const scope = Scope.makeUnsafe()
  let services
  beforeAll(async () => {
    const layer = WorkflowStore.layerSql.pipe(
      Layer.provide(Cluster.layerSingle),
      Layer.provideMerge([
        database.layer,
        scriptedModel(({ prompt }) => `re: ${prompt}`).layer,
        PrincipalResolver.layer((principal) => Effect.succeed({ principal }))
      ])
    )
    services = await Effect.runPromise(Layer.buildWithScope(layer, scope))
  })
  afterAll(() => Effect.runPromise(Scope.close(scope, Exit.void)))
  const server = () => serve(Layer.provide(WorkflowsApi.layer([Reply]), [Layer.succeedContext(services), bearer]))

  it(
    "an owner starts, watches and answers over HTTP, and nobody else sees it",
    using(server, async ({ as }) => {
      const [ada, bob] = [as("ada"), as("bob")]
      expect((await as().get("/workflows")).status).toBe(401)
      expect((await ada.get("/workflows")).body.items).toMatchObject([{ name: "reply", args: { required: ["text"] } }])
      expect((await ada.post("/workflows/reply/executions", { txt: "Hi" })).status).toBe(400)
      expect((await ada.post("/workflows/other/executions")).status).toBe(404)
      const keyed = { headers: { "idempotency-key": "k" } }
      const start = async (text) => {
        const response = await ada.send("POST", "/workflows/reply/executions", { text }, keyed)
        return { status: response.status, body: await response.json() }
      }
      const started = await start("Hi")
      expect([(await start("Hi")).body.id, (await start("Ho")).status]).toEqual([started.body.id, 409])
      const path = `/executions/${started.body.id}`
      expect(started.status).toBe(202)

      let last
      for await (last of eventsOf(await ada.send("GET", `${path}/events`))) {
        if (last.data.execution.status === "waiting") break
      }
      const { steps, questions } = last.data.execution
      expect(steps).toMatchObject([
        { kind: "phase", name: "Draft", status: "completed", endedAt: expect.any(String) },
        { kind: "agent", parentId: steps[0].id, runId: expect.any(String) },
        { kind: "human", status: "waiting" }
      ])
      const question = `${path}/questions/${questions[0].id}`
      const tries = [
        bob.get(path),
        bob.get(`${path}/events`),
        bob.post(question, { answer: "B" }),
        bob.post(`${path}/cancel`),
        ada.get("/executions/%00")
      ]
      expect((await Promise.all(tries)).map(({ status }) => status)).toEqual(Array(5).fill(404))
      expect((await bob.get("/executions")).body.items).toEqual([])
      expect((await ada.post(question, { answer: "" })).body.error.issues).toMatchObject([{ path: ["answer"] }])

      const answers = await Promise.all(["A", "Z"].map((answer) => ada.post(question, { answer })))
      expect(answers.map(({ status }) => status).toSorted()).toEqual([200, 409])
      const headers = { "last-event-id": last.id }
      for await (last of eventsOf(await ada.send("GET", `${path}/events`, undefined, { headers }))) {
        expect(Number(last.id)).toBeGreaterThan(Number(headers["last-event-id"]))
      }
      expect([last.event, last.data.execution.result]).toEqual([
        "execution_finished",
        `re: Hi ${answers[0].status === 200 ? "A" : "Z"}`
      ])
      const pastTheEnd = { headers: { "last-event-id": last.id } }
      expect((await ada.send("GET", `${path}/events`, undefined, pastTheEnd)).status).toBe(204)
      expect((await ada.post(`${path}/cancel`)).body.status).toBe("completed")
      expect((await ada.get("/executions?limit=1")).body.items).toMatchObject([{ id: started.body.id }])
    })
  )

  it("a client is told the id of an execution that was stored as the server stopped", async () => {
    const lifetime = Scope.makeUnsafe()
    const { engine, repository } = Context.get(services, WorkflowStore)
    const stop = Effect.andThen(Effect.forkDetach(Scope.close(lifetime, Exit.void)), Effect.sleep(50))
    const create = (...record) => Effect.tap(repository.create(...record), stop)
    const stopping = Context.add(services, WorkflowStore, { engine, repository: { ...repository, create } })
    const routes = Layer.provide(WorkflowsApi.layer([Reply]), [Layer.succeedContext(stopping), bearer])
    const { as } = await Effect.runPromise(Scope.provide(serve(routes, abruptServer), lifetime))
    const { status, body } = await as("dee").post("/workflows/reply/executions", { text: "Hi" })
    expect([status, (await Effect.runPromise(repository.get(body.id))).workflow]).toEqual([202, "reply"])
  })

  it("the command line starts, answers and cancels", async () => {
    const app = App.make({ specs: SpecRegistry.make(), workflows: [Reply], layer: Layer.succeedContext(services) })
    const command = (...words) => run(app, ["workflow", ...words, "--as", "cy"])
    const ask = async () =>
      /workflow answer (\S+) (\S+)/.exec((await command("start", "reply", '{"text":"Hi"}')).out).slice(1)
    const [first, second] = [await ask(), await ask()]
    expect(await command("answer", ...first, "42")).toMatchObject({
      code: 0,
      out: expect.stringContaining('"re: Hi 42"')
    })
    expect((await command("cancel", second[0])).out).toContain(`${second[0]}: cancelled`)
    expect((await command("answer", ...second, "late")).code).toBe(8)
    expect(JSON.parse((await command("list")).out).items).toHaveLength(2)
  })

  it("the command line says why changed code takes no answer, and stops watching", async () => {
    const Changed = Workflow.make("reply", { description: "Asks.", args: { text: Schema.String } }, () =>
      Effect.asVoid(human("Sign?", Schema.String))
    )
    const command = (workflow, ...words) => {
      const app = App.make({ specs: SpecRegistry.make(), workflows: [workflow], layer: Layer.succeedContext(services) })
      return run(app, ["workflow", ...words, "--as", "eve"])
    }
    const [, id, question] = /workflow answer (\S+) (\S+)/.exec(
      (await command(Reply, "start", "reply", '{"text":"Hi"}')).out
    )
    const cause = { errors: expect.stringContaining("no longer fits this execution") }
    expect(await command(Changed, "answer", id, question, "Eve")).toMatchObject({ code: 8, ...cause })
    await until(id, ({ status }) => status === "blocked").pipe(
      Effect.provide([Workflows.layer([Changed]), layerPrincipal("eve")]),
      Effect.provideContext(services),
      Effect.runPromise
    )
    expect(await command(Changed, "watch", id)).toMatchObject(cause)
    await command(Changed, "cancel", id)
  })

  it("export has an owner's arguments, outcomes and answers, and erasing leaves them in no table", () =>
    Effect.gen(function* () {
      const [sql, maintenance] = [Context.get(services, SqlClient), yield* Maintenance]
      const { id } = yield* Workflows.start(Reply, { text: "private-text" })
      yield* Workflows.answer(id, (yield* Workflows.settled(id)).questions[0].id, "private-answer")
      yield* Workflows.result(Reply, id)

      const exported = yield* Stream.runCollect(maintenance.exportOwner({ id: "di", tenantId: "t" }))
      const rows = (name) => exported.filter(({ table }) => table === name).map(({ row }) => row)
      expect(rows("workflow_executions")).toMatchObject([{ metadata: { args: { text: "private-text" } } }])
      expect(rows("workflow_steps").map(({ body }) => body.value)).toEqual([
        undefined,
        "re: private-text",
        "private-answer"
      ])

      const holders = Effect.flatMap(sql`select tablename::text from pg_tables where schemaname = 'public'`, (tables) =>
        Effect.filter(tables, ({ tablename }) =>
          Effect.map(sql`select 1 from ${sql(tablename)} t where t::text like '%private-%'`, ({ length }) => length > 0)
        )
      )
      expect(yield* holders).not.toEqual([])
      yield* maintenance.eraseOwner({ id: "di", tenantId: "t" })
      expect(yield* holders).toEqual([])
    }).pipe(
      Effect.provide([Workflows.layer([Reply]), layerPrincipal({ id: "di", tenantId: "t" })]),
      Effect.provideContext(services),
      Effect.runPromise
    ))
})

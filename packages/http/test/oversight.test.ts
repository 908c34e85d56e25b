import { randomUUID } from "node:crypto"
import { Context, Effect, Exit, Layer, Schema, Scope } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { FieldMarking, Permission, SelectorSpec, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { Agent, AgentStore, AgentTool, PrincipalResolver, StoreError } from "effect-spec-agents/agent"
import { App } from "effect-spec-agents/app"
import { OversightApi } from "effect-spec-agents/http"
import { Prices } from "effect-spec-agents/models"
import { scriptedModel } from "effect-spec-agents/testing"
import { SpecToolset, Tool } from "effect-spec-agents/tools"
import { agent, Cluster, human, Workflow, WorkflowStore } from "effect-spec-agents/workflows"
import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { databases } from "../../store/test/databases.ts"
import { bearer, serve, using } from "./app.ts"

const IsStaff = Permission.make(({ principal }) => principal.role === "staff" || principal.role === "payroll")
const SeesPay = Permission.make(({ principal }) => principal.role !== "staff")

const profile = (name: string, fields: object) =>
  SelectorSpec()(name, { kind: "one", description: "A profile.", presenter: Schema.Struct(fields) })
    .selector(() => ({ city: "Lisbon", salary: 81234, iban: "PT50-0002" }))
    .permissions(Permission.SignedIn)
const limited = { city: Schema.String, salary: FieldMarking.visibleTo(SeesPay)(Schema.Int), iban: Schema.String }
const SetPin = ServiceSpec()("set_pin", {
  description: "Set a PIN.",
  reads: { card: Schema.String, pin: FieldMarking.secret(Schema.String) },
  destructive: false,
  atomic: false
})
  .permissions(Permission.SignedIn)
  .service(() => Effect.void)
const Refund = ServiceSpec()("refund", { description: "Refund.", atomic: false })
  .permissions(Permission.SignedIn)
  .approval({ by: IsStaff })
  .service(() => Effect.void)
const Reissue = ServiceSpec()("reissue", {
  description: "Reissue a card.",
  reads: { pin: FieldMarking.secret(Schema.String) },
  presenter: Schema.Struct({ pin: Schema.String }),
  atomic: false
})
  .permissions(Permission.SignedIn)
  .service(({ args }) => Effect.succeed(args))
const Link = ServiceSpec()("link", {
  description: "Link a card.",
  reads: {
    card: Schema.Struct({ pin: FieldMarking.secret(Schema.String) }),
    codes: FieldMarking.secret(Schema.Array(Schema.String))
  },
  destructive: false,
  atomic: false
})
  .permissions(Permission.SignedIn)
  .service(() => Effect.void)
const Lookup = Tool.make("lookup", { description: "Look.", readOnly: true, handler: () => Effect.succeed("plain-1") })

const specs = SpecRegistry.make(profile("profile", limited), profile("private", limited), SetPin, Refund, Reissue, Link)
const Cards = Agent.make("cards", { toolsets: [SpecToolset.make(specs)] })
const Desk = Agent.make("desk", {
  toolsets: [SpecToolset.make(specs)],
  tools: [Lookup, AgentTool.make(Cards, { description: "Cards." })]
})
const Review = Workflow.make(
  "review",
  { description: "Review.", args: { card: Schema.String, pin: FieldMarking.secret(Schema.String) } },
  ({ pin }) => Effect.asVoid(Effect.andThen(agent(`Check ${pin}`), human(`Is ${pin} right?`, Schema.Boolean)))
)

const setPin = { name: "set_pin", arguments: { card: "c1", pin: "471" } }
const calls = {
  "My PIN is 471.": [setPin],
  "Have cards set 471": [{ name: "cards", arguments: { prompt: "Set it to 471 now" } }],
  "Set it to 471 now": [setPin],
  Profile: [{ name: "profile" }, { name: "private" }, { name: "lookup" }],
  Reissue: [{ name: "reissue", arguments: { pin: "first-pin" } }],
  "Link 4711 and X9Z2": [{ name: "link", arguments: { card: '{"pin":"4711"}', codes: '["X9Z2"]' } }],
  Refund: [{ name: "refund" }],
  "Ask cards for a refund": [{ name: "cards", arguments: { prompt: "Refund" } }]
}
const model = () =>
  scriptedModel(({ prompt, results }) =>
    calls[prompt] && results.length === 0
      ? { calls: calls[prompt] }
      : {
          reasoning: "Thinking of 81234.",
          text: prompt === "Profile" ? "Lisbon, on 81,234." : `Done: ${prompt}`,
          usage: { inputTokens: 100, outputTokens: 10 }
        }
  ).layer

const prices = Prices.layer({ "scripted:scripted": { input: 3, output: 15 } })
const resolver = PrincipalResolver.layer((principal) => Effect.succeed({ principal }))
const stores = [
  {
    name: "memory",
    layer: Layer.provideMerge(WorkflowStore.layerMemory, [AgentStore.layerMemory, Transactor.layerNone])
  },
  ...databases.map(({ name, layer }) => ({
    name,
    layer: WorkflowStore.layerSql.pipe(Layer.provide(Cluster.layerSingle), Layer.provideMerge(layer))
  }))
]

describe.each(stores)("oversight, on $name", (store) => {
  const scope = Scope.makeUnsafe()
  let services
  beforeAll(async () => void (services = await Effect.runPromise(Layer.buildWithScope(store.layer, scope))), 60_000)
  afterAll(() => Effect.runPromise(Scope.close(scope, Exit.void)))

  const served = (routes, tenantId: string = randomUUID()) =>
    Effect.map(serve(routes), ({ as }) => {
      const [ada, sam] = [as("ada", { tenantId }), as("sam", { tenantId, role: "staff" })]
      const say = async (prompt: string, who = ada, to = "desk") =>
        (await who.post(`/agents/${to}/runs`, { prompt })).body
      const read = async (id: string, who = sam) =>
        (await who.get(`/oversight/conversations/ada/${id}/messages`)).body.items.flatMap(({ content }) => content)
      return { as, tenantId, ada, sam, say, read }
    })
  const app = (options: object = { oversight: { permission: IsStaff, results: ["profile"] } }) =>
    served(
      App.routes(
        App.make({
          specs,
          agents: [Desk, Cards],
          workflows: [Review],
          layer: Layer.provideMerge(specs.layer, [Layer.succeedContext(services), resolver, prices]),
          model: model(),
          authentication: bearer,
          console: false,
          audit: { permission: IsStaff },
          ...options
        })
      )
    )

  it(
    "nobody oversees unless the app names them",
    using(
      () => app({}),
      async ({ sam, say }) => {
        const { conversationId, runId } = await say("Hello")
        for (const path of ["/oversight/conversations", `/conversations/${conversationId}/messages`, `/runs/${runId}`])
          expect((await sam.send("GET", path)).status).toBe(404)
      }
    )
  )

  it.each([true, false])(
    "a failed run's cause reaches overseers only with causes (%s), and never its owner",
    (causes) =>
      using(
        () =>
          app({
            oversight: { permission: IsStaff, causes },
            model: scriptedModel(() => Effect.die(new Error("No GPU"))).layer
          }),
        async ({ ada, sam, say }) => {
          const { runId, conversationId, error } = await say("Hello")
          const { body } = await sam.get(`/oversight/runs/${runId}`)
          expect(body.error).toEqual({ code: "internal", ...(causes && { cause: "Error: No GPU" }) })
          expect((await ada.get(`/runs/${runId}`)).body.error).toEqual(error)
          expect((await ada.get(`/conversations/${conversationId}/runs`)).body.items).toEqual([
            { runId, status: "failed", error }
          ])
          expect(JSON.stringify(error)).not.toContain("GPU")
          expect((await sam.send("GET", `/conversations/${conversationId}/runs`)).status).toBe(404)
        }
      )()
  )

  it(
    "a run's timings and cost reach overseers, with its sub-runs' cost and none of its words",
    using(app, async ({ ada, sam, say }) => {
      const { runId } = await say("Have cards set 471")
      const run = (await sam.get(`/oversight/runs/${runId}`)).body
      const subRunId = run.events.find(({ type }) => type === "progress").report.subRun.runId
      const subRun = (await sam.get(`/oversight/runs/${subRunId}`)).body
      const spans = ({ events }) =>
        events.flatMap(({ type, tool, model }) => (type.endsWith("_span") ? (tool ?? model) : []))
      expect([spans(run), spans(subRun)]).toEqual([
        ["scripted", "cards", "scripted"],
        ["scripted", "set_pin", "scripted"]
      ])
      const [own, below] = await Promise.all(
        [runId, subRunId].map(async (id) => (await ada.get(`/runs/${id}/cost`)).body)
      )
      expect(below.usd).toBeGreaterThan(0)
      expect(run.cost).toEqual({ usd: own.usd + below.usd, calls: own.calls.map(({ step, usd }) => ({ step, usd })) })
      expect(JSON.stringify([run, subRun])).not.toMatch(/[" ]471[" ]|Done|Thinking|"c1"/)
    })
  )

  it(
    "an overseer reads their own tenant only, and each attempt is audited",
    using(app, async ({ as, ada, sam, say }) => {
      const { conversationId, runId } = await say("Hello")
      const stranger = as("sam", { tenantId: randomUUID(), role: "staff" })
      const paths = [
        `conversations/ada/${conversationId}`,
        `conversations/ada/${conversationId}/messages`,
        `runs/${runId}`
      ]
      for (const path of paths.map((path) => `/oversight/${path}`)) {
        const statuses = await Promise.all([sam, ada, stranger, as()].map(async (who) => (await who.get(path)).status))
        expect(statuses).toEqual([200, 403, 404, 401])
      }
      for (const list of ["conversations", "runs"])
        expect((await stranger.get(`/oversight/${list}`)).body.items).toEqual([])
      const { items } = (await sam.get("/audit?name=oversee_messages")).body
      expect(items.map(({ ownerId, outcome, arguments: { id } }) => [ownerId, outcome, id]).sort()).toEqual([
        ["ada", "not_permitted", conversationId],
        ["sam", "ok", conversationId]
      ])
    })
  )

  it(
    "two people's chats with the same id stay apart",
    using(app, async ({ as, tenantId, sam }) => {
      for (const name of ["ada", "bob"]) {
        const messages = [{ id: "m", role: "user", content: `I am ${name}` }]
        const input = { threadId: "chat-1", runId: "r", messages, tools: [], context: [] }
        await (await as(name, { tenantId }).send("POST", "/agents/desk/ag-ui", input)).text()
      }
      for (const name of ["ada", "bob"]) {
        const { items } = (await sam.get(`/oversight/conversations/${name}/chat-1/messages`)).body
        expect(items[0].content).toEqual([{ type: "text", text: `I am ${name}` }])
      }
    })
  )

  it(
    "a read whose audit record cannot be stored gives nothing",
    using(
      () => {
        const real = Context.get(services, AgentStore)
        const audit = { ...real.audit, append: () => Effect.fail(new StoreError({ message: "The disk is full." })) }
        return served(
          Layer.provide(OversightApi.layer({ agents: [], permission: IsStaff }), [
            AgentStore.layer(Effect.succeed({ ...real, audit })),
            bearer
          ])
        )
      },
      async ({ sam }) => expect((await sam.get("/oversight/conversations")).status).toBe(500)
    )
  )

  it(
    "lists filter by person, agent, status and time, and an approval links to its conversation",
    using(app, async ({ as, tenantId, sam, say }) => {
      const first = await say("Hello")
      const second = await say("Refund", as("bob", { tenantId }), "cards")
      const ids = async (query: string) => (await sam.get(`/oversight/${query}`)).body.items.map(({ id }) => id)
      expect(await ids("conversations")).toEqual([second.conversationId, first.conversationId])
      expect(await ids("conversations?ownerId=ada&status=with_agent")).toEqual([first.conversationId])
      expect(await ids("conversations?agent=cards")).toEqual([second.conversationId])
      expect(await ids("conversations?status=handed_over")).toEqual([])
      expect(await ids("runs?status=awaiting_approval&agent=cards&ownerId=bob")).toEqual([second.runId])
      expect(await ids(`runs?conversationId=${first.conversationId}`)).toEqual([first.runId])

      const run = (await sam.get(`/oversight/runs/${second.runId}`)).body
      expect(run.approvals).toEqual([
        { id: second.approvals[0].id, tool: "refund", decider: "approver", status: "pending" }
      ])
      expect(await ids(`runs?since=${run.createdAt}&ownerId=bob`)).toEqual([second.runId])
      expect(await ids(`runs?until=${run.createdAt}&ownerId=bob`)).toEqual([])

      const nested = await say("Ask cards for a refund")
      const { items } = (await sam.get("/approvals")).body
      expect(items.map(({ conversationId }) => conversationId)).toEqual([second.conversationId, nested.conversationId])
    })
  )

  it(
    "a secret argument is masked in its call, and wherever a prompt or reply repeats it",
    using(app, async ({ say, read }) => {
      expect(await read((await say("My PIN is 471.")).conversationId)).toMatchObject([
        { text: "My PIN is [secret]." },
        { params: { card: "c1", pin: "[secret]" } },
        { type: "tool-result" },
        { text: "Done: My PIN is [secret]." }
      ])
    })
  )

  it(
    "a secret that the model sent inside JSON text is masked in the prompt too",
    using(app, async ({ say, read }) => {
      const [prompt] = await read((await say("Link 4711 and X9Z2")).conversationId)
      expect(prompt.text).toBe("Link [secret] and [secret]")
    })
  )

  it(
    "a secret that an approver put in is masked where a result repeats it",
    using(
      () => app({ oversight: { permission: IsStaff, results: ["reissue"] } }),
      async ({ ada, say, read }) => {
        const { conversationId, runId, approvals } = await say("Reissue")
        await ada.post(`/approvals/${approvals[0].id}`, { approve: true, arguments: { pin: "edited-pin" } })
        await ada.post(`/runs/${runId}/resume`)
        const parts = await read(conversationId)
        expect(parts.find(({ type }) => type === "tool-result").result).toEqual({ pin: "[secret]" })
      }
    )
  )

  it(
    "a secret that only a sub-agent used is masked in both conversations",
    using(app, async ({ sam, say, read }) => {
      expect(await read((await say("Have cards set 471")).conversationId)).toMatchObject([
        { text: "Have cards set [secret]" },
        { params: { prompt: "[secret]" } },
        { result: "[withheld]" },
        { text: "Done: Have cards set [secret]" }
      ])
      const [subRun] = (await sam.get("/oversight/runs?agent=cards")).body.items
      expect(subRun.partOf.kind).toBe("run")
      expect(await read(subRun.conversationId)).toMatchObject([
        { text: "[withheld]" },
        { params: { card: "c1", pin: "[secret]" } },
        { result: "[withheld]" },
        { text: "[withheld]" }
      ])
    })
  )

  it(
    "only the named tools' results are shown, with the fields that this overseer may see",
    using(app, async ({ as, tenantId, say, read }) => {
      const { conversationId } = await say("Profile")
      const shown = async (who?) => {
        const parts = await read(conversationId, who)
        const results = parts.filter(({ type }) => type === "tool-result").map(({ name, result }) => [name, result])
        return { ...Object.fromEntries(results), said: parts.filter(({ text }) => text).map(({ text }) => text) }
      }
      expect(await shown()).toEqual({
        profile: { city: "Lisbon", iban: "PT50-0002" },
        private: "[withheld]",
        lookup: "[withheld]",
        said: ["Profile", "Lisbon, on [secret]."]
      })
      expect(await shown(as("pia", { tenantId, role: "payroll" }))).toMatchObject({
        profile: { salary: 81234 },
        said: ["Profile", "Lisbon, on 81,234."]
      })
    })
  )

  it("after a deploy, a field or a tool that is no longer declared is withheld", () =>
    using(
      () => app({}),
      async ({ tenantId, say }) => {
        const [profiled, pinned] = [await say("Profile"), await say("My PIN is 471.")]
        const later = SpecRegistry.make(profile("profile", { city: Schema.String }))
        const routes = OversightApi.layer({
          agents: [Agent.make("desk", { toolsets: [SpecToolset.make(later)] })],
          permission: IsStaff,
          results: ["profile"]
        }).pipe(Layer.provide([later.layer, Layer.succeedContext(services), bearer]))
        await using(
          () => served(routes, tenantId),
          async ({ read }) => {
            expect(JSON.stringify(await read(profiled.conversationId))).not.toMatch(/81,?234|PT50/)
            const [prompt, call] = await read(pinned.conversationId)
            expect([prompt.text, call.params]).toEqual(["My PIN is [secret].", "[withheld]"])
          }
        )()
      }
    )())

  it(
    "an execution is shown without its secrets, questions and agents' prompts",
    using(app, async ({ as, ada, sam, read }) => {
      const { id } = (await ada.post("/workflows/review/executions", { card: "c1", pin: "pin-471" })).body
      await expect
        .poll(async () => (await ada.get(`/executions/${id}`)).body.status, { timeout: 30_000 })
        .toBe("waiting")
      const { body } = await sam.get(`/oversight/executions/${id}`)
      expect(body).toMatchObject({ ownerId: "ada", args: { card: "c1", pin: "[secret]" } })
      const run = (await sam.get(`/oversight/runs/${body.steps[0].runId}`)).body
      expect(JSON.stringify([body, run, await read(run.conversationId)])).not.toContain("pin-471")

      const count = async (query: string, who = sam) =>
        (await who.get(`/oversight/executions?${query}`)).body.items.length
      expect(await count(`ownerId=ada&workflow=review&status=waiting&since=${body.createdAt}`)).toBe(1)
      for (const query of ["ownerId=bob", "workflow=other", "status=blocked", `until=${body.createdAt}`])
        expect(await count(query)).toBe(0)
      for (const [who, list] of [
        [ada, "/executions"],
        [sam, "/oversight/executions"]
      ])
        expect((await who.get(`${list}?count=false`)).body).toMatchObject({ items: [{ id }], hasNext: false })
      const stranger = as("sam", { role: "staff" })
      expect([await count("", stranger), (await stranger.get(`/oversight/executions/${id}`)).status]).toEqual([0, 404])
    })
  )

  it.skipIf(store.name === "memory")("each filter has an index that gives its order", async () => {
    const sql = Context.get(services, SqlClient)
    const lists = {
      conversations: ["is_listed", "updated_at", "agent", "answered"],
      runs: ["created_at > '-infinity'", "created_at", "owner_id", "agent", "status"],
      workflow_executions: ["true", "begun_at", "owner_id", "workflow_name", "status"]
    }
    for (const [table, [where, time, ...columns]] of Object.entries(lists)) {
      for (const column of columns) {
        const query = `explain select key from spec_agents_${table}
          where tenant_id = 't' and ${where} and ${column} = 'x' order by ${time} desc, key desc limit 20`
        const unhurried = Effect.andThen(sql`set local enable_sort = off`, sql.unsafe(query))
        expect(JSON.stringify(await Effect.runPromise(sql.withTransaction(unhurried)))).toMatch(
          new RegExp(`Backward using spec_agents_${table}_(by_${column}|overseen)`)
        )
      }
    }
  })
})

it("results must name specs of the agents", () => {
  expect(() => OversightApi.layer({ agents: [Desk], permission: IsStaff, results: ["lookup"] })).toThrow(/no spec/)
})

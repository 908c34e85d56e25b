import { randomUUID } from "node:crypto"
import { HttpAgent } from "@ag-ui/client"
import { lastAssistantMessageIsCompleteWithApprovalResponses } from "ai"
import { Context, Effect, Exit, Layer, Scope } from "effect"
import { Mount, Permission, Principal, SpecRegistry } from "effect-spec-agents"
import { AgentStore, HandOver, overseeConversations } from "effect-spec-agents/agent"
import { OversightApi } from "effect-spec-agents/http"
import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { databases } from "../../store/test/databases.ts"
import { eventsOf, tokenOf, using } from "./app.ts"
import { desk } from "./chatApp.ts"

const IsStaff = Permission.make(({ principal }) => principal.role === "staff")
const oversight = { agents: [], permission: IsStaff }

/** As the manual's page has it. */
const hasAnswers = ({ messages }) =>
  lastAssistantMessageIsCompleteWithApprovalResponses({ messages: messages.filter((it) => !it.metadata?.author) })

describe.each([{ name: "memory", layer: AgentStore.layerMemory }, ...databases])("hand-over, on $name", (database) => {
  const scope = Scope.makeUnsafe()
  let services
  beforeAll(async () => void (services = await Effect.runPromise(Layer.buildWithScope(database.layer, scope))), 60_000)
  afterAll(() => Effect.runPromise(Scope.close(scope, Exit.void)))

  const app =
    (settings: object = { capabilities: [HandOver.make()], exempt: [] }) =>
    () => {
      const [asked, claims] = [[], { tenantId: randomUUID() }]
      const script = (request) => {
        const { prompt, results } = request
        asked.push(request)
        if (prompt === "Slow") return Effect.never
        if (prompt === "Keep noting") return { calls: [{ name: "note", arguments: { amount: asked.length } }] }
        if (prompt === "Refund slowly" && results.length > 0) return Effect.never
        if (/^(Refund|Pay)/.test(prompt) && results.length === 0)
          return { calls: [{ name: prompt === "Pay" ? "pay" : "refund", arguments: { amount: 5 } }] }
        return prompt === "A person" ? { text: "One moment.", calls: [{ name: "hand_over" }] } : "Agent here."
      }
      const mount = (routes) => Layer.merge(routes, OversightApi.layer(oversight))
      const store = Layer.succeedContext(Context.pick(AgentStore)(services))
      return Effect.map(desk(script, { store, mount, ...settings })(), (server) => {
        const [ada, sam] = [server.as("ada", claims), server.as("sam", { ...claims, role: "staff" })]
        const say = async (prompt, conversationId?) =>
          (await ada.post("/agents/desk/runs", { prompt, conversationId })).body
        const staff = (id, what, body = {}) => sam.post(`/oversight/conversations/ada/${id}/${what}`, body)
        return { ...server, asked, claims, ada, sam, say, staff }
      })
    }

  it(
    "an agent hands over and is silent, staff reply, and it gets the history back in turns",
    using(app(), async ({ ada, sam, say, staff, asked, claims }) => {
      const { outbox } = Context.get(services, AgentStore)
      const types = ["conversation.handed_over", "conversation.handed_back"] as const
      await Effect.runPromise(outbox.subscribe(claims.tenantId, types, Date.now() + 600_000))
      const { conversationId: id, ...first } = await say("A person")
      expect(first).toMatchObject({ status: "completed", text: "One moment.", handedOver: true })
      expect((await sam.get("/oversight/conversations?status=handed_over")).body.items).toMatchObject([{ id }])
      const events = eventsOf(await ada.send("GET", `/conversations/${id}/events`))

      expect(await say("Hello?", id)).toMatchObject({ status: "completed", text: "", handedOver: true })
      await say("Anyone?", id)
      expect((await staff(id, "replies", { text: "Sam here." })).body).toMatchObject({ author: "sam" })
      await staff(id, "replies", { text: "It is fixed." })
      await Promise.all([staff(id, "hand-back"), staff(id, "hand-back")])
      expect(asked).toHaveLength(1)
      const heard = []
      for await (const { data } of events) if (heard.push([data.type, data.author, data.text]) === 4) break
      expect(heard).toEqual([
        ["handed_over", undefined, undefined],
        ["staff_replied", "sam", "Sam here."],
        ["staff_replied", "sam", "It is fixed."],
        ["handed_back", "sam", undefined]
      ])

      const last = await say("Thanks", id)
      expect([last.text, last.handedOver]).toEqual(["Agent here.", undefined])
      const { messages } = asked[1]
      expect(messages.map(({ role }) => role).join()).toBe("user,assistant,tool,assistant,user,assistant,user")
      expect(JSON.stringify(messages[5])).toMatch(/staff wrote:\] Sam here.*It is fixed.*back/)
      const taken = await Effect.runPromise(outbox.take(claims.tenantId, 10, Date.now() + 600_000))
      const about = { ...claims, ownerId: "ada", agent: "desk", conversationId: id }
      expect(taken.map(({ notice }) => notice)).toEqual([
        { type: types[0], data: about },
        { type: types[1], data: { ...about, by: "sam" } }
      ])
    })
  )

  it(
    "an overseer takes over in mid-answer, and nobody else can",
    using(app(), async ({ as, ada, say, staff, asked }) => {
      const { conversationId: id } = await say("Hi")
      expect((await staff(id, "replies", { text: "Too soon." })).body.error.code).toBe("not_handed_over")
      const path = `/oversight/conversations/ada/${id}/hand-over`
      expect([(await ada.post(path)).status, (await as("sam", { role: "staff" }).post(path)).status]).toEqual([
        403, 404
      ])
      const slow = say("Slow", id)
      await expect.poll(() => asked.length, { timeout: 20_000 }).toBe(2)
      expect((await staff(id, "hand-over")).body.status).toBe("handed_over")
      expect((await slow).status).toBe("cancelled")
      expect((await staff(id, "replies", { text: " " })).status).toBe(400)
    })
  )

  it(
    "a call that staff approve during a hand-over runs, and the agent stays silent",
    using(app({}), async ({ ada, sam, say, staff, asked, writes }) => {
      const { conversationId: id, runId, approvals } = await say("Refund")
      await staff(id, "hand-over")
      await staff(id, "replies", { text: "I will approve it." })
      await sam.post(`/approvals/${approvals[0].id}`, { approve: true })
      expect((await ada.post(`/runs/${runId}/resume`)).body).toMatchObject({ status: "completed", handedOver: true })
      expect([writes, asked.length]).toEqual([[5], 1])
    })
  )

  it(
    "a call that is approved after the hand-back is followed by a turn for the model",
    using(app({}), async ({ ada, sam, say, staff, asked }) => {
      const { conversationId: id, runId, approvals } = await say("Refund")
      await staff(id, "hand-over")
      await staff(id, "hand-back")
      await sam.post(`/approvals/${approvals[0].id}`, { approve: true })
      expect((await ada.post(`/runs/${runId}/resume`)).body.text).toBe("Agent here.")
      expect(asked[1].messages.map(({ role }) => role).join()).toBe("user,assistant,tool,assistant,user")
    })
  )

  it(
    "a run at its step limit writes nothing more once staff have the conversation",
    using(app({ maxToolIterations: 1 }), async ({ ada, say, staff, writes }) => {
      const { conversationId: id, runId, status } = await say("Keep noting")
      await staff(id, "hand-over")
      const resumed = (await ada.post(`/runs/${runId}/resume`)).body
      expect([status, resumed.status, writes]).toEqual(["step_limit", "cancelled", [1]])
    })
  )

  it(
    "an overseer takes over from an agent that goes on after its approved call",
    using(app({}), async ({ ada, sam, say, staff, asked, writes }) => {
      const { conversationId: id, runId, approvals } = await say("Refund slowly")
      await sam.post(`/approvals/${approvals[0].id}`, { approve: true })
      const resumed = ada.post(`/runs/${runId}/resume`)
      await expect.poll(() => asked.length, { timeout: 20_000 }).toBe(2)
      expect((await staff(id, "hand-over")).status).toBe(200)
      expect([(await resumed).body.status, writes]).toEqual(["cancelled", [5]])
    })
  )

  it(
    "useChat sends an answer to an approval that a reply of staff follows",
    using(app({}), async ({ chat, claims, staff, writes }) => {
      const { client, say, answer } = await chat("ada", { claims, sendAutomaticallyWhen: hasAnswers })
      await say("Pay")
      await staff("chat", "hand-over")
      await staff("chat", "replies", { text: "Please confirm." })
      await client.resumeStream()
      await answer({ approved: true })
      expect([writes, client.messages.map(({ metadata }) => metadata?.author)]).toEqual([
        [5],
        [undefined, undefined, "sam"]
      ])
    })
  )

  it(
    "in AG-UI a reply stays in its place while an earlier call waits",
    using(app({}), async ({ url, claims, staff }) => {
      const headers = { authorization: `Bearer ${await tokenOf("ada", claims)}` }
      const client = new HttpAgent({ url: `${url}/agents/desk/ag-ui`, threadId: "thread", headers })
      const run = (content?) => {
        if (content) client.addMessage({ id: content, role: "user", content })
        const resume = client.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "cancelled" as const }))
        return client.runAgent({ resume })
      }
      await run("Refund")
      await staff("thread", "hand-over")
      await staff("thread", "replies", { text: "Which order?" })
      await run()
      await run("A1")
      await staff("thread", "replies", { text: "Found it." })
      await run()
      expect(client.messages.flatMap(({ content }) => content || [])).toEqual([
        "Refund",
        "Which order?",
        "A1",
        "Found it."
      ])
    })
  )

  const expected = ["A person", "One moment.", "Sam here.", "Thanks", "Welcome."]

  it(
    "useChat gets each reply once, in its place, and again after a reload",
    using(app(), async ({ ada, chat, claims, staff }) => {
      const { client, say } = await chat("ada", { claims })
      const texts = (messages) => messages.flatMap(({ parts }) => parts.flatMap(({ text }) => text ?? []))
      await say("A person")
      expect(client.messages.at(-1).metadata.handedOver).toBe(true)
      await staff("chat", "replies", { text: "Sam here." })
      await client.resumeStream()
      await client.resumeStream()
      await say("Thanks")
      await staff("chat", "replies", { text: "Welcome." })
      await client.resumeStream()
      const { messages } = (await ada.get("/agents/desk/chat/chat/messages")).body
      expect([texts(client.messages), texts(messages), client.error]).toEqual([expected, expected, undefined])
      expect(client.messages.at(-1).metadata.author).toBe("sam")
    })
  )

  it(
    "an AG-UI client gets each reply once, in its place",
    using(app(), async ({ url, claims, staff }) => {
      const headers = { authorization: `Bearer ${await tokenOf("ada", claims)}` }
      const client = new HttpAgent({ url: `${url}/agents/desk/ag-ui`, threadId: "thread", headers })
      const say = (content) => (client.addMessage({ id: content, role: "user", content }), client.runAgent())
      await say("A person")
      await staff("thread", "replies", { text: "Sam here." })
      await client.runAgent()
      await client.runAgent()
      await say("Thanks")
      await staff("thread", "replies", { text: "Welcome." })
      await client.runAgent()
      expect(client.messages.filter(({ role }) => role !== "tool").map(({ content }) => content)).toEqual(expected)
      expect(client.messages.at(-1)).toMatchObject({ name: "sam" })
    })
  )
})

it("no model can hand over, reply or hand back for an overseer", () => {
  const { HandOver, Reply, HandBack } = overseeConversations([], oversight)
  const specs = SpecRegistry.make(HandOver, Reply, HandBack)
  return Effect.gen(function* () {
    const { call } = yield* Mount.make(specs, "mcp")
    for (const {
      definition: { name }
    } of specs.specs) {
      const args = { ownerId: "ada", id: "chat", ...(name === "reply_in_conversation" && { text: "Hi" }) }
      expect((yield* Effect.flip(call(name, args))).error.code).toBe("not_permitted")
    }
  }).pipe(
    Effect.provideService(Principal, { id: "sam", role: "staff" }),
    Effect.provide(Layer.provideMerge(specs.layer, AgentStore.layerMemory)),
    Effect.scoped,
    Effect.runPromise
  )
})

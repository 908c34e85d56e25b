import { describe, expect, it } from "@effect/vitest"
import { Effect, Latch } from "effect"
import { Agent } from "effect-spec-agents/agent"
import { RunsApi } from "effect-spec-agents/http"
import { allEvents, desk, eventsOf, using } from "./app.ts"

const streaming = { headers: { accept: "text/event-stream" } }
const echo = ({ prompt }) => `You said ${prompt}`
const calling =
  (name) =>
  ({ results }) =>
    results.length > 0 ? JSON.stringify(results[0].result) : { calls: [{ name, arguments: { amount: 5 } }] }

/** An app whose model answers only once it is let go. */
const held = () => {
  const latch = Latch.makeUnsafe()
  return Effect.map(
    desk(() => Effect.as(latch.await, { text: ["At ", "last"] })),
    (app) => ({ ...app, letGo: () => latch.openUnsafe() })
  )
}

const startHeld = async (client) => {
  const leave = new AbortController()
  const response = await client.send(
    "POST",
    "/agents/desk/runs",
    { prompt: "Hi" },
    { ...streaming, signal: leave.signal }
  )
  const { value } = await eventsOf(response).next()
  leave.abort()
  return value.data
}

describe("runs", () => {
  it(
    "answers a prompt with the Run, and goes on in its conversation",
    using(
      () => desk(echo),
      async ({ as, requests }) => {
        const ann = as("ann")
        const first = await ann.post("/agents/desk/runs", { prompt: "one" })
        expect(first).toMatchObject({ status: 200, body: { status: "completed", text: "You said one", approvals: [] } })
        expect(await ann.get(`/runs/${first.body.runId}`)).toEqual(first)
        expect(await ann.post(`/runs/${first.body.runId}/resume`)).toEqual(first)
        expect(await ann.post(`/runs/${first.body.runId}/cancel`)).toEqual(first)

        await ann.post("/agents/desk/runs", { prompt: "two", conversationId: first.body.conversationId })
        expect(requests.map(({ messages }) => messages.length)).toEqual([1, 3])
      }
    )
  )

  it(
    "answers a failed run with 200 and its error",
    using(
      () => desk(() => ({ calls: [{ name: "nothing" }] })),
      async ({ as }) => {
        const { status, body } = await as("ann").post("/agents/desk/runs", { prompt: "Loop" })
        expect([status, body.status, Object.keys(body.error)]).toEqual([200, "failed", ["code", "message"]])
      }
    )
  )

  it(
    "goes on when its client leaves, and resume waits for it",
    using(held, async ({ as, letGo, requests }) => {
      const ann = as("ann")
      const { runId, conversationId } = await startHeld(ann)
      expect((await ann.get(`/runs/${runId}`)).body.status).toBe("running")
      expect((await ann.post("/agents/desk/runs", { prompt: "Again", conversationId })).status).toBe(409)
      const waiting = ann.post(`/runs/${runId}/resume`)
      letGo()
      expect((await waiting).body).toMatchObject({ status: "completed", text: "At last" })
      expect(requests).toHaveLength(1)
    })
  )

  it(
    "is cancelled on request, and its followers are told",
    using(held, async ({ as }) => {
      const ann = as("ann")
      const { runId } = await startHeld(ann)
      const following = allEvents(await ann.send("GET", `/runs/${runId}/events`))
      expect((await ann.post(`/runs/${runId}/cancel`)).body.status).toBe("cancelled")
      expect((await following).at(-1).data).toMatchObject({ type: "run_finished", run: { status: "cancelled" } })
    })
  )

  it("refuses two agents of one name", () => {
    expect(() => RunsApi.layer([Agent.make("desk", {}), Agent.make("desk", {})])).toThrow("desk: two agents")
  })
})

describe("events", () => {
  it(
    "streams a run as named, numbered events",
    using(
      () => desk([{ text: ["a\n\ndata: b", "\r\n"] }]),
      async ({ as }) => {
        const response = await as("ann").send("POST", "/agents/desk/runs", { prompt: "Hi" }, streaming)
        expect(response.headers.get("content-type")).toBe("text/event-stream")
        const events = await allEvents(response)
        expect(events.map(({ event }) => event)).toEqual([
          "run_started",
          "text_delta",
          "text_delta",
          "model_span",
          "run_finished"
        ])
        expect(events.map(({ id }) => Number(id))).toEqual(events.map(({ data }) => data.id))
        expect(events.at(-1).data.run.text).toBe("a\n\ndata: b\r\n")
      }
    )
  )

  it(
    "picks up after Last-Event-ID, during the run and after it, and says 204 past the last event",
    using(held, async ({ as, letGo }) => {
      const ann = as("ann")
      const { runId, id } = await startHeld(ann)
      const after = (id) =>
        ann.send("GET", `/runs/${runId}/events`, undefined, { headers: { "last-event-id": `${id}` } })
      const textOf = (events) => events.map(({ data }) => data.delta ?? "").join("")
      const response = await after(id)
      letGo()
      const live = await allEvents(response)
      expect([live[0].event, textOf(live), live.at(-1).event]).toEqual(["text_delta", "At last", "run_finished"])
      for (const [at, { id }] of live.slice(0, -1).entries()) {
        expect(textOf(await allEvents(await after(id)))).toBe(textOf(live.slice(at + 1)))
      }
      expect((await after(live.at(-1).id)).status).toBe(204)
    })
  )
})

describe("approvals", () => {
  it(
    "runs a call once, after its owner approves it with changed arguments",
    using(
      () => desk(calling("pay")),
      async ({ as, writes }) => {
        const ann = as("ann")
        const { body: paused } = await ann.post("/agents/desk/runs", { prompt: "Pay" })
        expect(paused).toMatchObject({
          status: "awaiting_approval",
          approvals: [{ tool: "pay", arguments: { amount: 5 } }]
        })
        const { id } = paused.approvals[0]
        expect((await ann.post(`/runs/${paused.runId}/resume`)).body).toEqual(paused)
        expect((await ann.get("/approvals")).body).toMatchObject({ items: [{ id }], page: 1, hasNext: false })

        const wrong = await ann.post(`/approvals/${id}`, { approve: true, arguments: { amount: "lots" } })
        expect(wrong).toMatchObject({ status: 400, body: { error: { issues: [{ path: ["arguments", "amount"] }] } } })
        expect((await ann.post(`/approvals/${id}`, { approve: true, arguments: { amount: 3 } })).status).toBe(200)
        expect((await ann.post(`/approvals/${id}`, { approve: false })).status).toBe(409)

        const resumed = await Promise.all([1, 2, 3].map(() => ann.post(`/runs/${paused.runId}/resume`)))
        expect(resumed.map(({ body }) => body.status)).toEqual(["completed", "completed", "completed"])
        expect(writes).toEqual([{ amount: 3, by: "ann", from: "127.0.0.1" }])
      }
    )
  )

  it(
    "lets only the tenant's approvers decide a spec's own approval",
    using(
      () => desk(calling("refund")),
      async ({ as, writes }) => {
        const [ann, staff] = [as("ann"), as("sam", { role: "staff" })]
        const { body: paused } = await ann.post("/agents/desk/runs", { prompt: "Refund" })
        const decide = async (client) =>
          (await client.post(`/approvals/${paused.approvals[0].id}`, { approve: true })).status
        const foreign = as("sam", { role: "staff", tenantId: "other" })
        const listed = await Promise.all([ann, foreign, staff].map((client) => client.get("/approvals")))
        expect(listed.map(({ body }) => body.items.length)).toEqual([0, 0, 1])
        expect([await decide(ann), await decide(as("bob")), await decide(foreign), await decide(staff)]).toEqual([
          403, 404, 404, 200
        ])

        const events = await allEvents(await ann.send("POST", `/runs/${paused.runId}/resume`, {}, streaming))
        expect(events.at(-1).data.run.status).toBe("completed")
        expect(writes).toMatchObject([{ amount: 5, by: "ann" }])
      }
    )
  )

  it(
    "shows an approval to its owner and deciders, and lets only its owner withdraw it",
    using(
      () => desk([calling("refund"), "It waits.", "Withdrawn."]),
      async ({ as, writes }) => {
        const [ann, staff, bob] = [as("ann"), as("sam", { role: "staff" }), as("bob")]
        const { body: paused } = await ann.post("/agents/desk/runs", { prompt: "Refund" })
        await ann.post("/agents/desk/runs", { prompt: "How long?", conversationId: paused.conversationId })
        const path = `/approvals/${paused.approvals[0].id}`
        expect(await Promise.all([ann, staff, bob].map((client) => client.get(path)))).toMatchObject([
          { body: { status: "pending" } },
          { body: { status: "pending" } },
          { status: 404 }
        ])
        const withdraw = async (client) => (await client.post(`${path}/withdraw`)).status
        expect([await withdraw(bob), await withdraw(staff), await withdraw(ann)]).toEqual([404, 403, 200])
        expect((await staff.post(path, { approve: true })).body.error.message).toBe(
          "The approval is already withdrawn."
        )
        expect([(await ann.post(`/runs/${paused.runId}/resume`)).body.text, writes]).toEqual(["Withdrawn.", []])
      }
    )
  )

  it(
    "answers 409 once a new prompt has withdrawn the approval",
    using(
      () => desk([calling("pay"), "Fine."]),
      async ({ as }) => {
        const ann = as("ann")
        const { body: paused } = await ann.post("/agents/desk/runs", { prompt: "Pay" })
        await ann.post("/agents/desk/runs", { prompt: "Never mind", conversationId: paused.conversationId })
        expect((await ann.post(`/approvals/${paused.approvals[0].id}`, { approve: true })).status).toBe(409)
      }
    )
  )
})

describe("conversations", () => {
  it(
    "are paged, read and deleted",
    using(
      () => desk(echo),
      async ({ as }) => {
        const ann = as("ann")
        await ann.post("/agents/desk/runs", { prompt: "one" })
        const { body: run } = await ann.post("/agents/desk/runs", { prompt: "two" })
        expect((await ann.get("/conversations?limit=1&page=2")).body).toMatchObject({ page: 2, totalPages: 2 })
        const { body: messages } = await ann.get(`/conversations/${run.conversationId}/messages`)
        expect(messages.items.map(({ content }) => content[0].text)).toEqual(["two", "You said two"])

        expect((await ann.call("DELETE", `/conversations/${run.conversationId}`)).status).toBe(200)
        expect((await ann.get("/conversations")).body.items).toHaveLength(1)
        expect((await ann.get(`/runs/${run.runId}`)).status).toBe(404)
      }
    )
  )
})

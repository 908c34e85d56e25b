import { HttpAgent } from "@ag-ui/client"
import { describe, expect, it } from "vitest"
import { databases } from "../../store/test/databases.ts"
import { tokenOf, using } from "./app.ts"
import { call, desk, route } from "./chatApp.ts"

/** It asks for a refund, answers small talk, and reports whatever else it is told. */
const script = ({ prompt, results }) => {
  if (results.length > 0 || prompt.includes("notice from the system")) return "Here is the outcome."
  return prompt === "Refund" ? { text: "Asking.", calls: [call("refund")] } : `Heard ${prompt}`
}

const decide = async (staff, decision) => {
  const [{ id }] = (await staff.get("/approvals")).body.items
  expect((await staff.post(`/approvals/${id}`, decision)).status).toBe(200)
}

describe("useChat", () => {
  const chatOf = (state, ...more) => ["text: Refund", "text: Asking.", `tool-refund ${state}`, ...more]
  const smallTalk = ["text: How long?", "text: Heard How long?"]
  const outcome = "text: Here is the outcome."

  it(
    "a staff decision shows in the reply that asked, with the arguments that ran",
    using(desk(script), async ({ chat, staff, writes }) => {
      const ada = await chat()
      await ada.say("Refund")
      await decide(staff, { approve: true, arguments: { amount: 3 } })
      await ada.client.resumeStream()
      expect([ada.shown(), ada.client.messages.length, writes]).toEqual([chatOf("output-available", outcome), 2, [3]])
      expect(ada.parts()[3].approval).toMatchObject({ approved: true, descriptor: { arguments: { amount: 3 } } })
    })
  )

  it.each([
    ["approved", ({ staff }) => decide(staff, { approve: true }), "output-available", [5]],
    ["denied", ({ staff }) => decide(staff, { approve: false, reason: "Too late." }), "output-denied", []],
    ["withdrawn", ({ as }, id) => as("ada").post(`/approvals/${id}/withdraw`), "output-denied", []]
  ])(
    "a call that is %s after the chat went on changes in its place, and the answer comes at the end",
    (_, act, state, made) =>
      using(desk(script), async (app) => {
        const ada = await app.chat()
        await ada.say("Refund")
        await ada.say("How long?")
        await ada.client.resumeStream()
        for (const page of [ada, await app.reload()])
          expect(page.shown()).toEqual(chatOf("approval-requested", ...smallTalk))

        await act(app, ada.asked()[0].approval.id)
        for (const _time of [1, 2]) {
          await ada.client.resumeStream()
          expect([ada.client.error, ada.shown()]).toEqual([undefined, chatOf(state, ...smallTalk, outcome)])
        }
        await ada.client.sendMessage()
        expect([ada.shown(), app.writes]).toEqual([chatOf(state, ...smallTalk, outcome), made])
        await ada.say("Thanks")
        const replies = ({ client }) => client.messages.filter(({ role }) => role === "assistant")
        expect(replies(await app.reload())).toEqual(replies(ada))
      })()
  )

  it.each(databases)(
    "on $name, a chat is the same after a reload, and an id that it cannot store is refused",
    ({ layer }) =>
      using(desk(script, { store: layer }), async ({ chat, reload, staff, as }) => {
        const [ada, bob] = [await chat("ada"), await chat("bob")]
        await ada.say("Refund")
        await bob.say("Hi")
        await ada.say("How long?")
        await decide(staff, { approve: true })
        await ada.client.resumeStream()
        for (const page of [ada, await reload()])
          expect(page.shown()).toEqual(chatOf("output-available", ...smallTalk, outcome))
        expect((await reload("bob")).shown()).toEqual(["text: Hi", "text: Heard Hi"])

        const answer = { type: "tool-refund", state: "approval-responded", approval: { id: "a\0b", approved: true } }
        for (const reply of [
          { id: "a\0b", parts: [] },
          { id: ada.client.messages[1].id, parts: [answer] }
        ]) {
          expect((await as("ada").post(route, { id: "chat", message: { role: "assistant", ...reply } })).status).toBe(
            404
          )
        }
      })()
  )

  it(
    "an outcome that came just before the next message is picked up by resuming",
    using(desk(script), async ({ chat, staff, reload, writes }) => {
      const ada = await chat()
      await ada.say("Refund")
      await decide(staff, { approve: true })
      await ada.say("How long?")
      await ada.client.resumeStream()
      for (const page of [ada, await reload()])
        expect(page.shown()).toEqual(chatOf("output-available", outcome, ...smallTalk))
      expect(writes).toEqual([5])
    })
  )

  it(
    "a request whose run was cancelled no longer shows as pending, and is no error of the chat",
    using(desk(script), async ({ chat, as }) => {
      const ada = await chat()
      await ada.say("Refund")
      await ada.say("How long?")
      await as("ada").post(`/runs/${ada.client.messages[1].id}/cancel`)
      await ada.client.resumeStream()
      expect([ada.client.status, ada.shown()]).toEqual(["ready", chatOf("output-denied", ...smallTalk)])
    })
  )
})

describe("AG-UI", () => {
  const waiting = async ({ url }) => {
    const headers = { authorization: `Bearer ${await tokenOf("ada")}` }
    const client = new HttpAgent({ url: `${url}/agents/desk/ag-ui`, threadId: "chat", headers })
    const run = async (content?) => {
      if (content) client.addMessage({ id: content, role: "user", content })
      const resume = client.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "cancelled" }))
      const pending = []
      await client.runAgent(
        { resume },
        { onCustomEvent: ({ event }) => void (event.name === "approval_pending" && pending.push(event.value)) }
      )
      return pending
    }
    await run("Refund")
    const [interrupt] = client.pendingInterrupts
    expect(await run("How long?")).toEqual([interrupt])
    return {
      run,
      interrupt,
      runId: client.messages[1].id.split(":")[0],
      said: () => client.messages.flatMap(({ role, content }) => (role === "tool" ? [] : content)),
      results: () => client.messages.flatMap(({ role, content }) => (role === "tool" ? JSON.parse(content) : []))
    }
  }
  const before = ["Refund", "Asking.", "How long?", "Heard How long?"]

  it(
    "a call that waits for staff stays pending, and rejoining the thread brings its outcome once",
    using(desk(script), async (app) => {
      const { run, interrupt, said, results } = await waiting(app)
      expect([await run(), results()]).toEqual([[interrupt], []])
      await decide(app.staff, { approve: true })
      for (const _time of [1, 2]) {
        expect(await run()).toEqual([])
        expect([said(), results(), app.writes]).toEqual([[...before, "Here is the outcome."], [{ amount: 5 }], [5]])
      }
    })
  )

  it(
    "the next message brings the outcome too",
    using(desk(script), async (app) => {
      const { run, said, results } = await waiting(app)
      await decide(app.staff, { approve: false, reason: "Too late." })
      await run("Well?")
      expect(said()).toEqual([...before, "Well?", "Here is the outcome.", "Heard Well?"])
      expect(results()).toMatchObject([{ error: { code: "denied", message: expect.stringContaining("Too late.") } }])
    })
  )

  it(
    "a call whose run was cancelled gets a result that says so",
    using(desk(script), async (app) => {
      const { run, runId, results } = await waiting(app)
      await app.as("ada").post(`/runs/${runId}/cancel`)
      expect([await run("Well?"), await run()]).toEqual([[], []])
      expect(results()).toMatchObject([{ error: { code: "interrupted" } }])
    })
  )
})

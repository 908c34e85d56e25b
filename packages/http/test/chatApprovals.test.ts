import { expect, it, vi } from "vitest"
import { using } from "./app.ts"
import { call, desk, route } from "./chatApp.ts"

const [yes, no] = [{ approved: true }, { approved: false, reason: "Too much." }]

it(
  "an approved call runs once, in the reply that asked, however often the answer is posted",
  using(
    desk([{ reasoning: "Hm.", text: "Paying.", calls: [call("pay")] }, "Paid."]),
    async ({ chat, reload, as, writes }) => {
      const ada = await chat()
      await ada.say("Pay")
      expect(ada.asked()).toMatchObject([
        {
          type: "tool-pay",
          approval: {
            requestReason: "Pay this?",
            descriptor: { tool: "pay", arguments: { amount: 5 }, decider: "owner" }
          }
        }
      ])
      expect(writes).toEqual([])
      await ada.answer(yes)
      expect(ada.shown()).toEqual([
        "text: Pay",
        "reasoning: Hm.",
        "text: Paying.",
        "tool-pay output-available",
        "text: Paid."
      ])
      expect(ada.client.messages).toHaveLength(2)
      for (const post of ada.posts) expect(await (await as("ada").send("POST", route, post)).text()).toContain("Paid.")
      expect(writes).toEqual([5])
      expect((await reload()).client.lastMessage).toEqual(ada.client.lastMessage)
    }
  )
)

it(
  "an answer that is posted again does not take its run past the step limit",
  using(
    desk([{ calls: [call("pay")] }, ...[1, 2, 3].map((amount) => ({ calls: [call("note", amount)] })), "Done."], {
      maxToolIterations: 1
    }),
    async ({ chat, as, writes }) => {
      const ada = await chat()
      await ada.say("Pay")
      const { id } = ada.asked()[0].approval
      await ada.client.addToolApprovalResponse({ id, ...yes })
      await vi.waitUntil(() => ada.client.status === "error", { timeout: 20_000, interval: 5 })
      const before = [...writes]
      expect(await (await as("ada").send("POST", route, ada.posts[1])).text()).toContain("limit of steps")
      const resume = [{ interruptId: id, status: "resolved", payload: { approved: true } }]
      const viaAgUi = { threadId: "chat", runId: "again", messages: [], resume }
      const again = await as("ada").send("POST", "/agents/desk/ag-ui", viaAgUi)
      expect(await again.text()).toContain("limit of steps")
      expect(writes).toEqual(before)
    }
  )
)

it(
  "the SDK sends the answers by itself though a call that needs none waits behind them",
  using(
    desk([{ calls: [call("pay", 1), call("note", 2), call("pay", 3)] }, "Done."]),
    async ({ chat, writes, requests }) => {
      const ada = await chat()
      await ada.say("Pay")
      await ada.answer(no, yes)
      expect(ada.shown().slice(1)).toEqual([
        "tool-pay output-denied",
        "tool-note output-available",
        "tool-pay output-available",
        "text: Done."
      ])
      expect(writes).toEqual([2, 3])
      expect(JSON.stringify(requests[1].results[0])).toContain("Too much.")
    }
  )
)

it(
  "an approval is answered after a reload",
  using(desk([{ text: "Paying.", calls: [call("pay")] }, "Paid."]), async ({ chat, reload }) => {
    await (await chat()).say("Pay")
    const page = await reload()
    await page.client.resumeStream()
    await page.answer(yes)
    expect(page.shown()).toEqual(["text: Pay", "text: Paying.", "tool-pay output-available", "text: Paid."])
  })
)

it(
  "each call that a sub-agent asks about is a part with its own approval and outcome",
  using(
    desk(
      [
        { calls: [{ name: "office", arguments: { prompt: "Pay" } }] },
        { calls: [{ name: "till", arguments: { prompt: "Pay" } }] },
        { calls: [call("pay", 1), call("pay", 2)] },
        "Till.",
        "Office.",
        "Desk."
      ],
      { isNested: true }
    ),
    async ({ chat, reload, writes }) => {
      const ada = await chat()
      await ada.say("Pay")
      expect(ada.asked()).toMatchObject(
        [1, 2].map((amount) => ({ type: "tool-pay", input: { amount }, approval: { descriptor: { agent: "till" } } }))
      )
      await ada.answer(yes, no)
      expect(ada.shown().slice(1)).toEqual([
        "tool-office output-available",
        "tool-pay output-available",
        "tool-pay output-denied",
        "text: Desk."
      ])
      expect(writes).toEqual([1])
      expect((await reload()).shown()).toEqual(ada.shown())
    }
  )
)

it(
  "a customer's answer to a staff approval changes nothing, and the request comes back",
  using(desk([{ calls: [call("refund")] }, "Waiting."]), async ({ chat, writes }) => {
    const ada = await chat()
    await ada.say("Refund")
    await ada.answer(yes)
    expect(ada.asked()).toMatchObject([{ approval: { descriptor: { decider: "approver" } } }])
    expect([writes, ada.posts.length]).toEqual([[], 2])
  })
)

it(
  "a new message withdraws the owner's open approval, and the history shows that",
  using(desk([{ calls: [call("pay")] }, "As you wish."]), async ({ chat, reload, writes }) => {
    const ada = await chat()
    await ada.say("Pay")
    await ada.say("Never mind")
    const resumed = await chat("ada", { messages: ada.client.messages })
    await resumed.client.resumeStream()
    expect(resumed.shown()).toEqual((await reload()).shown())
    expect((await reload()).shown()).toEqual([
      "text: Pay",
      "tool-pay output-denied",
      "text: Never mind",
      "text: As you wish."
    ])
    // The old buttons are still on the first page.
    await ada.client.addToolApprovalResponse({ id: ada.asked()[0].approval.id, approved: true })
    await ada.client.sendMessage()
    expect(ada.shown()).toEqual((await reload()).shown())
    expect(writes).toEqual([])
  })
)

it(
  "nobody answers an approval from another person's chat, or from another chat",
  using(
    desk(({ results }) => (results.length > 0 ? "Done." : { calls: [call("pay")] })),
    async ({ chat, writes }) => {
      const ada = await chat()
      await ada.say("Pay")
      for (const other of [await chat("bob"), await chat("ada", { id: "other" })]) {
        await other.say("Pay")
        const reply = structuredClone(ada.client.lastMessage)
        Object.assign(reply.parts.at(-1), {
          state: "approval-responded",
          approval: { id: ada.asked()[0].approval.id, ...yes }
        })
        for (const id of [reply.id, other.client.lastMessage.id]) {
          other.client.messages = [{ ...reply, id }]
          await other.client.sendMessage()
          expect(other.client.error.message).toContain("not_found")
        }
      }
      expect(writes).toEqual([])
    }
  )
)

it(
  "an approval shows its preview, and asks again in the same part if the row has changed",
  using(desk([{ calls: [call("charge")] }, "Charged."]), async ({ chat, reload, writes }) => {
    const ada = await chat()
    const change = () => ada.asked().map(({ approval }) => approval.descriptor.preview.changes[0])
    await ada.say("Charge")
    expect(change()).toMatchObject([{ before: { amount: 0 }, after: { amount: 5 } }])
    writes.push(100)
    await ada.answer(yes)
    expect(change()).toMatchObject([{ before: { amount: 100 }, after: { amount: 105 } }])
    expect((await reload()).client.lastMessage).toEqual(ada.client.lastMessage)
    await ada.answer(yes)
    expect([ada.shown().slice(1), writes]).toEqual([
      ["tool-charge output-available", "text: Charged."],
      [100, 5]
    ])
  })
)

it(
  "the SDK sends the user's answer though another call of the step waits for staff",
  using(desk([{ calls: [call("refund", 1), call("pay", 2)] }, "Done."]), async ({ chat, staff, writes }) => {
    const ada = await chat()
    await ada.say("Swap")
    expect(ada.asked()).toMatchObject([{ type: "tool-pay" }])
    await ada.answer(yes)
    expect([ada.asked(), ada.posts.length]).toMatchObject([[{ type: "tool-refund" }], 2])
    await staff.post(`/approvals/${ada.asked()[0].approval.id}`, { approve: true })
    await ada.client.resumeStream()
    expect([ada.shown().at(-1), writes]).toEqual(["text: Done.", [1, 2]])
  })
)

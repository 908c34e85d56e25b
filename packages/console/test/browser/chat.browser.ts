import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Effect } from "effect"
import type { Page } from "playwright-core"
import { describe, expect, it, onTestFinished } from "vitest"
import { secondHalf } from "./concierge.ts"
import { cutStream, holdAnswer, loseAnswer, requests, stallStream } from "./network.ts"
import { api, sql, staffId, tokenOf } from "./server.ts"
import { calling, modelReplies, modelRequests } from "./vendor.ts"
import { button, inspect, open } from "./windows.ts"

const start = /^POST \/agents\/\w+\/runs/

/** A new chat of someone who has had no other. */
const chatWith = async (agent: string) => {
  const who = `guest_${crypto.randomUUID().slice(0, 8)}`
  const page = await open(who)
  await page.getByLabel("Agent").selectOption(agent)
  return { page, who }
}
const texts = (page: Page, selector: string) => expect.poll(() => page.locator(selector).allInnerTexts())
const replies = (page: Page) => texts(page, ".prose")
const message = (page: Page) => page.getByLabel("Message")
/** Unlike Enter, a click waits until the last reply has ended. */
const say = async (page: Page, text: string) => {
  await message(page).fill(text)
  await button(page, "Send").click()
}
const draft = (page: Page) => expect.poll(() => message(page).inputValue())
const runsOf = async (who: string) =>
  (await Effect.runPromise(sql`select id from spec_agents_runs where owner_id = ${who}`)).length
/** On disk, since Playwright is slow to hand a large buffer to the page. */
const file = (name: string, content = Buffer.from(name)) => {
  const folder = mkdtempSync(join(tmpdir(), "console-"))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  writeFileSync(join(folder, name), content)
  return join(folder, name)
}

describe("sending", () => {
  it("catches up by itself when the answer to Send is lost or never comes, with one run each time", async () => {
    const { page, who } = await chatWith("clerk")
    void loseAnswer(page, start)
    await say(page, "One")
    await replies(page).toEqual(["Echo: One"])
    void holdAnswer(page, start)
    await say(page, "Two")
    await replies(page).toEqual(["Echo: One", "Echo: Two"])
    await draft(page).toBe("")
    await page.getByText("Sending…").waitFor({ state: "detached" })
    expect(await runsOf(who)).toBe(2)
  })

  it("starts one run when every answer is lost and the person sends again after a reload", async () => {
    const { page, who } = await chatWith("clerk")
    for (let lost = 0; lost < 3; lost++) void loseAnswer(page, start)
    await say(page, "Refund me.")
    await page.getByText("The server could not be reached.").waitFor()
    await page.reload()
    await draft(page).toBe("Refund me.")
    await button(page, "Send").click()
    await replies(page).toEqual(["Echo: Refund me."])
    expect(await runsOf(who)).toBe(1)
  })

  it("drops the error and the draft once the conversation shows the message, and then takes the same words as new", async () => {
    const { page, who } = await chatWith("clerk")
    await say(page, "Hello")
    await replies(page).toEqual(["Echo: Hello"])
    const losses = [1, 2, 3].map(() => loseAnswer(page, start))
    await say(page, "Yes")
    await Promise.all(losses)
    await replies(page).toEqual(["Echo: Hello", "Echo: Yes"])
    await draft(page).toBe("")
    await texts(page, "[role=alert], .composer [role=status]").toEqual([])
    await say(page, "Yes")
    await replies(page).toEqual(["Echo: Hello", "Echo: Yes", "Echo: Yes"])
    expect(await runsOf(who)).toBe(3)
  })

  it("starts one run for a double click on a suggestion", async () => {
    const { page, who } = await chatWith("desk")
    await page.locator(".suggestion").first().dblclick()
    await page.getByRole("article").waitFor()
    expect([requests(page, start).length, await runsOf(who)]).toEqual([1, 1])
  })

  it("attaches the files that it can, names the one that is refused, and has Send wait for a slow one", async () => {
    const { page } = await chatWith("clerk")
    const slow = holdAnswer(page, /name=slow/)
    const huge = file("huge.txt", Buffer.alloc(20 * 1024 * 1024 + 1, "a"))
    await page.locator("input[type=file]").setInputFiles([file("slow.txt"), huge, file("quick.txt")])
    await page.getByText("huge.txt was not attached. The file is over 20 MiB.").waitFor()
    await texts(page, ".chip.uploading").toEqual(["slow.txt"])
    await say(page, "Read these.")
    await page.getByText("Sending once the files are in…").waitFor()
    await inspect(page, "chat-files")
    expect(requests(page, start)).toEqual([])
    ;(await slow)()
    await expect
      .poll(async () => (await page.locator(".said .chip").allInnerTexts()).map((name) => name.trim()))
      .toEqual(["slow.txt", "quick.txt"])
    await texts(page, "[role=alert], .composer .chip").toEqual([])
  })

  it("keeps a draft across screens and a new sign-in, and never shows it to another person", async () => {
    const { page, who } = await chatWith("clerk")
    await message(page).fill("My card ends in 4242")
    await page.locator("input[type=file]").setInputFiles(file("receipt.txt"))
    await texts(page, ".chip:not(.uploading)").toEqual(["receipt.txt"])
    await page.getByRole("link", { name: "Runs" }).click()
    await page.getByRole("link", { name: "Chat", exact: true }).click()
    await draft(page).toBe("My card ends in 4242")
    const signIn = async (as: string) => {
      await button(page, "Sign out").click()
      await page.getByLabel("Access token").fill(await tokenOf(as))
      await button(page, "Sign in").click()
      await page.getByLabel("Account").getByText(as).waitFor()
    }
    await signIn(who)
    await draft(page).toBe("My card ends in 4242")
    await button(page, "Remove receipt.txt").waitFor()
    await signIn("someone_else")
    await draft(page).toBe("")
    expect(await page.evaluate("JSON.stringify(sessionStorage)")).not.toMatch(/4242|receipt/)
  })
})

describe("a reply", () => {
  it("keeps its words when it is stopped, on the page and for the model", async () => {
    modelReplies({ text: "The first step is", breakOff: "hang" })
    const { page } = await chatWith("clerk")
    await say(page, "Explain.")
    await replies(page).toEqual(["The first step is"])
    await button(page, "Stop").click()
    await page.getByText("Stopped.").waitFor()
    await replies(page).toEqual(["The first step is"])
    await say(page, "Go on.")
    await replies(page).toEqual(["The first step is", "Echo: Go on."])
    expect(modelRequests.at(-1)!.history).toContainEqual({ type: "assistant", text: "The first step is" })
  })

  it.each([
    ["cut", cutStream],
    ["silently stalled", stallStream]
  ])("catches up after its connection is %s, with no word lost or repeated", async (_, fail) => {
    secondHalf.closeUnsafe()
    const { page } = await chatWith("concierge")
    await say(page, "Tell a story.")
    await replies(page).toEqual(["Once upon a time,"])
    await fail(page, /\/events/)
    secondHalf.openUnsafe()
    await replies(page).toEqual(["Once upon a time, they all flew home."])
    await texts(page, "[role=alert]").toEqual([])
  })

  it("keeps its notice after later prompts and a reload, and can be tried again if it failed", async () => {
    modelReplies(
      { status: 401, message: "invalid x-api-key for org-7" },
      { text: "It began", finish: "length" },
      { text: "Well", breakOff: "hang" }
    )
    const { page, who } = await chatWith("clerk")
    await say(page, "First")
    await button(page, "Try again").waitFor()
    await say(page, "Second")
    await page.getByText("cut off").waitFor()
    await say(page, "Third")
    await replies(page).toEqual(["It began", "Well"])
    await button(page, "Stop").click()
    await page.getByText("Stopped.").waitFor()
    await say(page, "Fourth")
    await page.getByText("Echo: Fourth").waitFor()
    await page.reload()
    await texts(page, ".turn .notice > span").toEqual([
      "The agent could not answer. Try again in a moment.",
      "The reply was cut off at the model's length limit.",
      "Stopped."
    ])
    await replies(page).toEqual(["It began", "Well", "Echo: Fourth"])
    await inspect(page, "chat-notices")
    await button(page, "Try again").dblclick()
    await page.getByText("Echo: First").waitFor()
    expect([await button(page, "Try again").count(), await runsOf(who)]).toEqual([0, 5])
  })

  it("tells a person nothing that was written for the model or for developers", async () => {
    modelReplies(calling("pay_in"), calling("set_details", { credit: "much" }), {
      status: 400,
      message: "tools.0 is bad"
    })
    const { page } = await chatWith("clerk")
    await say(page, "Pay.")
    await texts(page, ".call .badge").toEqual(["Unknown tool", "Invalid arguments"])
    await button(page, "Try again").waitFor()
    for (const card of await page.locator(".call summary").all()) await card.click()
    await inspect(page, "chat-mistakes")
    const mistaken = "The agent made a mistake in this call, so nothing was done."
    await texts(page, ".call p, [role=alert] > span").toEqual([
      mistaken,
      mistaken,
      "The agent could not answer. Try again in a moment."
    ])
  })

  it("is not asked for from the start again when it failed after a call", async () => {
    modelReplies(calling("get_user_details"), { status: 400 })
    const { page } = await chatWith("clerk")
    await say(page, "Look me up.")
    await button(page, "Try again").click()
    await replies(page).toEqual(["Echo: Please finish this, without repeating what is already done: Look me up."])
  })

  it("goes on past its step limit only when the person says so", async () => {
    modelReplies(calling("knock"), calling("ring"), { text: "Nobody is in." })
    const { page } = await chatWith("porter")
    await say(page, "Fetch it.")
    await button(page, "Continue").waitFor()
    await page.reload()
    await button(page, "Continue").click()
    await replies(page).toEqual(["Nobody is in."])
    await texts(page, ".turn .notice").toEqual([])
  })

  it("appears by itself when another tab asked for it, and so does one by staff", async () => {
    const { page, who } = await chatWith("clerk")
    await say(page, "Here")
    await replies(page).toEqual(["Echo: Here"])
    const { pathname } = new URL(page.url())
    const other = await open(who, pathname.replace("/console", ""))
    await other.getByText("Echo: Here").waitFor()
    await say(other, "There")
    await replies(page).toEqual(["Echo: Here", "Echo: There"])
    const overseen = `/oversight/conversations/${who}/${pathname.split("/").at(-1)}`
    await api(staffId, `${overseen}/hand-over`, {})
    await api(staffId, `${overseen}/replies`, { text: "Let me help." })
    await page.getByText("Let me help.").waitFor()
  })
})

describe("an approval in a chat", () => {
  it("warns that a message withdraws it", async () => {
    modelReplies(calling("ship_bag"))
    const { page } = await chatWith("porter")
    await say(page, "Ship it.")
    await button(page, "Approve").waitFor()
    expect(await button(page, "Edit").count()).toBe(0)
    await message(page).fill("What does it cost?")
    await page.getByText("Sending a message withdraws what waits for your approval: Ship bag.").waitFor()
    await inspect(page, "chat-warning")
    await button(page, "Send").click()
    await page.getByText("Echo: What does it cost?").waitFor()
    await texts(page, ".call .badge").toEqual(["Cancelled"])
    await button(page, "Approve").waitFor({ state: "detached" })
    await message(page).fill("And?")
    await texts(page, "footer.column .notice").toEqual([])
  })

  it.each([
    [false, "Not applied", "Denied"],
    [true, "Applied", "Completed"]
  ])("shows a plan's steps as planned, and once it is decided (%s) as %s", async (approve, fate, outcome) => {
    const { page, who } = await chatWith("planner")
    await Effect.runPromise(sql`insert into accounts values (${who}, 100)`)
    modelReplies(calling("pay_out", { account: who, amount: 30 }), calling("apply_plan"), { text: "That is all." })
    await say(page, "Pay 30.")
    await page.getByText("Waiting for someone who may approve this.").waitFor()
    await texts(page, ".call .badge").toEqual(["Planned", "Awaiting approval"])
    const { items } = await api(staffId, "/approvals")
    await api(staffId, `/approvals/${items.find(({ ownerId }) => ownerId === who).id}`, { approve })
    await texts(page, ".call .badge").toEqual([fate, outcome])
    await replies(page).toEqual(["That is all."])
    await inspect(page, `chat-plan-${approve}`)
    await say(page, "Thanks")
    await page.getByText("Echo: Thanks").waitFor()
    await page.reload()
    await texts(page, ".call .badge").toEqual([fate, outcome])
  })
})

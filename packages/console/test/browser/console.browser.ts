import { Effect } from "effect"
import type { Page } from "playwright-core"
import { describe, expect, it } from "vitest"
import { secondHalf } from "./concierge.ts"
import { api, nora, origin, sql, staffId, theo, tokenOf } from "./server.ts"
import { button, inspect, open, say } from "./windows.ts"

const concierge = async (who: string) => {
  const page = await open(who)
  await page.getByLabel("Agent").selectOption("concierge")
  return page
}
const replies = (page: Page) => page.locator(".prose").allInnerTexts()
const certificatesOf = async (user_id: string) =>
  Object.values<{ source: string; amount: number }>(
    (await api(user_id, "/specs/get_user_details", { user_id })).payment_methods
  )
    .filter(({ source }) => source === "certificate")
    .map(({ amount }) => amount)

describe("signing in", () => {
  it("takes a link's token out of the address, and forgets it on signing out", async () => {
    const page = await open(nora)
    await page.getByLabel("Account").getByText(nora).waitFor()
    expect(page.url()).toBe(`${origin}/console/chat`)
    await inspect(page, "welcome")
    await button(page, "Sign out").click()
    await page.getByLabel("Access token").fill("wrong")
    await button(page, "Sign in").click()
    await page.getByText("That token is wrong or has expired.").waitFor()
    await inspect(page, "sign-in")
    await page.goto(`${page.url()}#token=${await tokenOf(theo)}`)
    await page.getByLabel("Account").getByText(theo).waitFor()
  })

  it("says what a person may not read, what is empty and what failed", async () => {
    const page = await open(theo, "/audit")
    await page.getByText("Your account may not read the audit log.").waitFor()
    await page.getByRole("link", { name: "Approvals" }).click()
    await page.getByText("All caught up").waitFor()
    await page.route(`${origin}/memory?*`, (route) => route.abort())
    await page.getByRole("link", { name: "Memory" }).click()
    await page.getByText("The server could not be reached.").waitFor()
    await inspect(page, "error")
    await page.unrouteAll()
    await button(page, "Try again").click()
    await page.getByText("Nothing remembered").waitFor()
  })
})

describe("chat", () => {
  it("sends on Enter, shows calls as cards, and goes on once its owner approves in place", async () => {
    const page = await open(nora)
    await say(page, "Add a paid bag to my trip.")
    await button(page, "Approve").waitFor()
    await inspect(page, "chat")
    await button(page, "Approve").press("Enter")
    await page.getByText("I added a bag to NQ4821").waitFor()
    expect(await page.locator(".call .badge").allInnerTexts()).toEqual(["Completed", "Completed", "Completed"])
    await page.setViewportSize({ width: 375, height: 720 })
    await button(page, "History").click()
    await inspect(page, "history-of-chats")
    await page.setViewportSize({ width: 375, height: 720 })
    await page.getByRole("link", { name: "Add a paid bag" }).click()
    await page.getByRole("link", { name: "View run" }).click()
    await page.getByText("Waiting for approval").waitFor()
  })

  it("picks a stream up after a reload, with no word lost or repeated", async () => {
    secondHalf.closeUnsafe()
    const page = await concierge(nora)
    await say(page, "Tell a story.")
    await expect.poll(() => replies(page)).toEqual(["Once upon a time,"])
    await page.reload()
    await expect.poll(() => replies(page)).toEqual(["Once upon a time,"])
    await button(page, "Stop").waitFor()
    secondHalf.openUnsafe()
    await expect.poll(() => replies(page)).toEqual(["Once upon a time, they all flew home."])
    await button(page, "Stop").waitFor({ state: "detached" })
  })

  it("stops a run, and then takes another prompt with a file", async () => {
    secondHalf.closeUnsafe()
    const page = await concierge(nora)
    await say(page, "Tell a story.")
    await button(page, "Stop").click()
    await page.getByText("Stopped.").waitFor()
    await page
      .locator("input[type=file]")
      .setInputFiles({ name: "a&b.csv", mimeType: "text/csv", buffer: Buffer.from("March,12") })
    await button(page, "Remove a&b.csv").waitFor()
    await say(page, "Read this.")
    await expect.poll(async () => (await replies(page)).at(-1)).toContain("March,12")
    const [download] = await Promise.all([page.waitForEvent("download"), button(page, "a&b.csv").click()])
    expect(download.suggestedFilename()).toBe("a&b.csv")
  })

  it("keeps a person's and a model's text as text", async () => {
    const page = await concierge(theo)
    const image = `${origin}/pixel.png`
    await say(
      page,
      `<script>ran = 1</script> <img src="${image}" onerror="ran = 1"> ![chart](${image}) [link](javascript:ran=1)`
    )
    await page.getByText("Image not loaded: chart").waitFor()
    expect((await replies(page))[0]).toContain("<script>ran = 1</script>")
    expect(await page.getByRole("log").locator("script, img, .prose a").count()).toBe(0)
    expect(await page.evaluate("typeof ran")).toBe("undefined")
  })

  it("shows a reply that nests too deeply to parse as plain text", async () => {
    const page = await concierge(theo)
    await say(page, `Deep:\n\n${">".repeat(10_000)} end`)
    await expect.poll(async () => (await replies(page))[0]?.slice(-7)).toBe(">>> end")
  })

  it("draws only the end of 1,000 messages, and the rest on request", async () => {
    const { conversationId, runId } = await api("reader", "/agents/desk/runs", { prompt: "Hello" })
    await Effect.runPromise(sql`
        insert into spec_agents_messages (conversation_key, seq, run_id, body, created_at)
        select conversation_key, seq + 2 * n, 'copy' || n, body, created_at
        from spec_agents_messages, generate_series(1, 498) as n where run_id = ${runId}`)
    await api("reader", "/agents/desk/runs", { prompt: "Hello 500", conversationId })
    expect((await api("reader", `/conversations/${conversationId}/messages?limit=1`)).totalPages).toBe(1000)
    const page = await open("reader", `/chat/${conversationId}`)
    await page.getByText("Hello 500").waitFor()
    expect(await page.getByRole("article").count()).toBe(30)
    expect((await page.getByText("Hello 500").boundingBox())!.y).toBeLessThan(800)
    await button(page, "Show earlier messages").click()
    await expect.poll(() => page.getByRole("article").count()).toBe(60)
  })
})

describe("approvals", () => {
  it("lets staff, in a second window, change and approve what a customer asked for", async () => {
    const [customer, staff] = [await open(nora), await open(staffId, "/approvals")]
    await say(customer, "My last flight was four hours late. Can I have a $100 certificate?")
    await customer.getByText("Waiting for someone who may approve this.").waitFor()
    expect(await button(customer, "Approve").count()).toBe(0)
    await say(customer, "How long will it take?")
    await expect.poll(() => customer.getByRole("article").count()).toBe(2)
    await customer.getByText("Waiting for someone who may approve this.").waitFor()

    const card = staff.locator(".approval", { hasText: "Send a certificate" })
    await button(card, "Edit").waitFor()
    await inspect(staff, "inbox")
    await button(card, "Edit").click()
    expect([await card.getByLabel("User ID").count(), await card.locator("dd").allInnerTexts()]).toEqual([0, [nora]])
    await card.getByLabel("Amount").fill("-5")
    await button(card, "Approve with changes").click()
    await card.locator("[aria-invalid=true]").waitFor()
    await inspect(staff, "inbox-edit")
    await card.getByLabel("Amount").fill("60")
    await button(card, "Approve with changes").click()
    await staff.getByText("All caught up").waitFor()

    await customer.getByText("$60").waitFor()
    expect(await certificatesOf(nora)).toEqual([250, 60])
  })

  it("shows a preview's before and after", async () => {
    await api(nora, "/specs/upgrade", { user_id: nora })
    const staff = await open(staffId, "/approvals")
    await button(staff, "Approve").waitFor()
    expect(await staff.locator("tbody :is(th, td)").allInnerTexts()).toEqual(["Membership", "silver", "gold"])
    await button(staff, "Approve").click()
    await staff.getByText("All caught up").waitFor()
    expect((await api(nora, "/specs/upgrade", { user_id: nora })).membership).toBe("gold")
  })

  it("shows a plan's changes field by field, and leaves out what stays", async () => {
    await api(nora, "/specs/send_certificate", { user_id: nora, amount: 40 })
    const inbox = await api(staffId, "/approvals")
    const change = (summary: string, before: object | null, after: object | null) => ({
      tool: "t",
      summary,
      arguments: { note: "Sorry." },
      before,
      after
    })
    const changes = [
      change("Change bags", { cabin: "economy", total_baggages: 0 }, { cabin: "economy", total_baggages: 2 }),
      change("Send a certificate", null, { amount: 40 }),
      change("Write to her", null, null)
    ]
    // The airline makes no plans, so this test adds one to the inbox's answer.
    const staff = await open(staffId)
    const items = [{ ...inbox.items[0], summary: "Make up for the delay", preview: { changes } }]
    await staff.route(`${origin}/approvals?*`, (route) => route.fulfill({ json: { ...inbox, items } }))
    await staff.goto(`${origin}/console/approvals`)
    await button(staff, "Approve").waitFor()
    expect(await staff.locator("tbody :is(th, td)").allInnerTexts()).toEqual([
      "Total baggages",
      "0",
      "2",
      "Amount",
      "None",
      "40"
    ])
    expect(await staff.getByText("Sorry.").count()).toBe(3)
    await inspect(staff, "plan")
    await button(staff, "Approve").click()
    await staff.getByText(`Approved. It runs when ${nora} sends it again.`).waitFor()
  })

  it("tells the caller why a request was denied", async () => {
    const ask = () => api(theo, "/specs/send_certificate", { user_id: theo, amount: 900 })
    await ask()
    const staff = await open(staffId, "/approvals")
    await button(staff, "Deny").click()
    await staff.getByLabel("Reason").fill("Too much.")
    await staff.keyboard.press("Enter")
    await staff.getByText("All caught up").waitFor()
    expect((await ask()).error).toMatchObject({ code: "denied", message: expect.stringContaining("Too much.") })
  })
})

describe("specs", () => {
  it("shows a result as a client and as an agent sees it", async () => {
    const page = await open(nora, "/specs")
    await page.getByRole("link", { name: "Get user details" }).waitFor()
    await inspect(page, "specs")
    await page.getByRole("link", { name: "Get user details" }).click()
    await page.getByText("Anyone who is staff or is that user.").waitFor()
    await button(page, "Call").click()
    await page.locator("[aria-invalid=true]").waitFor()
    await page.getByLabel("User ID").fill(nora)
    await page.keyboard.press("Enter")
    const seenBy = (who: string) => page.getByLabel(`As ${who} sees it`).locator("pre").innerText()
    await expect.poll(() => seenBy("an agent")).toContain("Quinn")
    expect(await seenBy("an agent")).not.toContain("example.com")
    expect(JSON.parse(await seenBy("an HTTP client"))).toEqual(
      await api(nora, "/specs/get_user_details", { user_id: nora })
    )
    await inspect(page, "spec")
  })

  it("books through a form with lists in it, and writes once", async () => {
    const trips = async () => (await api(theo, "/specs/get_user_details", { user_id: theo })).reservations.length
    const [before, page] = [await trips(), await open(theo, "/specs/book_reservation")]
    for (const list of ["Flights", "Passengers", "Passengers", "Payment methods"])
      await button(page, `Add to ${list}`).click()
    await button(page, "Remove Passengers 2").click()
    const date = new Date(Date.now() + 5 * 86_400_000).toISOString().slice(0, 10)
    const typed = {
      "User ID": theo,
      Origin: "BOS",
      Destination: "ORD",
      "Flight number": "EA100",
      Date: date,
      "First name": "Theo",
      "Last name": "Marsh",
      DOB: "1975-11-02",
      "Payment ID": "credit_card_2",
      Amount: "140",
      "Total baggages": "0",
      "Nonfree baggages": "0"
    }
    for (const [label, text] of Object.entries(typed)) await page.getByLabel(label, { exact: true }).fill(text)
    for (const [label, option] of Object.entries({ "Flight type": "one_way", Cabin: "economy", Insurance: "no" })) {
      await page.getByLabel(label).selectOption({ label: option })
    }
    await inspect(page, "spec-form")
    await button(page, "Call").click()
    await page.getByLabel("As an agent sees it").getByText("EA100").waitFor()
    expect(await trips()).toBe(before + 1)
  })
})

describe("looking back", () => {
  it("traces a run's retry, tools and sub-agent for its owner and for staff, sums its spend, and erases what it noted", async () => {
    const page = await concierge(theo)
    await say(page, "Plan my weekend.")
    await page.getByRole("cell", { name: "The lakefront" }).waitFor()
    await page.getByText("Reasoning").click()
    await page.getByText("A scout would know.").waitFor()
    await inspect(page, "markdown")

    await page.getByRole("link", { name: "View run" }).click()
    const model = "scripted:scripted"
    await expect
      .poll(async () => (await page.locator(".span .name").allInnerTexts()).map((text) => text.replace(/\s+/g, " ")))
      .toEqual([`${model} Failed`, "Waiting to retry", `${model} Retry`, "Memory write", "Scout", model, model])
    await expect.poll(() => page.locator(".span", { hasText: "$0.0063" }).count()).toBe(3)
    await page.locator(".figures").getByText("$0.0189").waitFor()
    await inspect(page, "run")

    const staff = await open(staffId, `${new URL(page.url()).pathname.replace("/console", "")}?owner=${theo}`)
    const shown = (to: Page) => to.locator(".span summary, .figures dd").allInnerTexts()
    await expect.poll(() => shown(staff)).toEqual(await shown(page))
    await staff.locator(".span", { hasText: "Memory write" }).click()
    await staff.locator(".span .code").getByText("[withheld]").waitFor()
    await inspect(staff, "overseen-trace")

    await page.getByRole("link", { name: "Spend" }).click()
    await page.getByText("of $1.00").waitFor()
    await page.getByText("scout").waitFor()
    await inspect(page, "spend")

    await page.getByRole("link", { name: "Memory" }).click()
    await page.getByText("Prefers the aisle.").waitFor()
    await inspect(page, "memory")
    page.once("dialog", (dialog) => dialog.accept())
    await button(page, "Erase seat").click()
    await page.getByText("Nothing remembered").waitFor()
  })

  it("draws a workflow's phases, and answers its question", async () => {
    const { id } = await api(nora, "/workflows/plan_trip/executions", { city: "Denver" })
    const page = await open(nora, "/runs")
    await page.getByRole("link", { name: "Plan trip" }).waitFor()
    await inspect(page, "runs")
    await page.getByRole("link", { name: "Plan trip" }).click()
    await page.getByLabel("Answer").selectOption("Yes")
    expect(await page.locator(".span .clip").allInnerTexts()).toEqual([
      "Research",
      "scout",
      "scout",
      "Review",
      "Shall I book it?"
    ])
    await inspect(page, "workflow")
    await button(page, "Send answer").click()
    await expect.poll(async () => (await api(nora, `/executions/${id}`)).result).toBe(true)
  })

  it("pages and filters 100,000 audit records", async () => {
    await Effect.runPromise(sql`
        insert into spec_agents_audit (id, tenant_id, owner_id, transport, name, outcome, body, created_at)
        select 'old' || n, '', 'user' || n % 1000, 'http', 'old_call', 'ok', '{"arguments":{},"durationMillis":1}', 1e12 + n
        from generate_series(1, 100000) as n`)
    const page = await open(staffId, "/audit")
    await page.getByText("Page 1", { exact: true }).waitFor()
    expect(await page.locator(".log summary").count()).toBe(50)
    await inspect(page, "audit")
    await page.getByLabel("Person").fill("user7")
    await page.keyboard.press("Enter")
    await expect.poll(() => page.locator(".log summary", { hasText: "user7" }).count()).toBe(50)
    // A record that arrives meanwhile would push one on to a third page.
    await Effect.runPromise(sql`
        insert into spec_agents_audit (id, tenant_id, owner_id, transport, name, outcome, body, created_at)
        values ('late', '', 'user7', 'http', 'old_call', 'ok', '{"arguments":{},"durationMillis":1}', 1.1e12)`)
    await button(page, "Next page").click()
    await page.getByText("Page 2").waitFor()
    expect(await button(page, "Next page").isDisabled()).toBe(true)
    expect(await page.locator(".log summary", { hasText: "user7" }).count()).toBe(50)
  })
})

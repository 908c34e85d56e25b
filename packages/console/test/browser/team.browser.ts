import { Effect } from "effect"
import type { Page } from "playwright-core"
import { describe, expect, it, onTestFinished } from "vitest"
import { holdAnswer, loseAnswer, requests } from "./network.ts"
import { api, colleagueId, nora, origin, sql, staffId, theo } from "./server.ts"
import { pager } from "./team.ts"
import { calling, modelReplies, modelRequests, usage } from "./vendor.ts"
import { button, inspect, open, say } from "./windows.ts"

const link = (page: Page, name: string | RegExp) => page.getByRole("link", { name, exact: true })
const screens = async (page: Page) => {
  await link(page, "Specs").waitFor()
  const names = await page.getByRole("navigation", { name: "Screens" }).getByRole("link").allInnerTexts()
  return names.map((name) => name.replace(/[\s\d]/g, ""))
}
const ask = (who: string, prompt: string, conversationId?: string) =>
  api(who, "/agents/clerk/runs", { prompt, conversationId })
const oversee = (ownerId: string, id: string) =>
  `/oversight/conversations/${encodeURIComponent(ownerId)}/${encodeURIComponent(id)}`
const staffReplies = async (ownerId: string, id: string) =>
  (await api(ownerId, `/conversations/${id}/messages`)).items
    .filter(({ author, becomes }) => author && !becomes)
    .map(({ author, content }) => `${author}: ${content[0].text}`)
const records = async (query: string) => (await api(staffId, `/audit?${query}`)).items

/** The address, under the console, of the first such notification. */
const linkOf = async (type: string, matches: (data: Record<string, unknown>) => boolean) => {
  const told = () => pager.got.find((one) => one.type === type && matches(one.data))
  await expect.poll(told).toBeDefined()
  return told()!.link.replace("http://desk.invalid/console", "")
}

describe("who sees what", () => {
  it("offers a person only their screens, and audits no refusal for asking", async () => {
    const [customer, staff] = [await open(nora), await open(staffId)]
    expect(await screens(customer)).toEqual(["Chat", "Approvals", "Runs", "Routines", "Specs", "Spend", "Memory"])
    expect(await screens(staff)).toEqual(expect.arrayContaining(["Oversight", "Audit", "Notifications"]))
    expect(await records("outcome=not_permitted")).toEqual([])
    for (const screen of ["oversight", "oversight/runs", "oversight/workflows", "notifications"]) {
      await customer.goto(`${origin}/console/${screen}`)
      await customer.getByText("Not open to you").waitFor()
    }
    await inspect(customer, "not-open")

    await staff.setViewportSize({ width: 375, height: 720 })
    await link(staff, "Audit").waitFor({ state: "hidden" })
    await button(staff, "More").click()
    await inspect(staff, "more")
    await staff.setViewportSize({ width: 375, height: 720 })
    await link(staff, "Audit").click()
    await staff.getByRole("heading", { name: "Audit log" }).waitFor()
  })
})

describe("oversight", () => {
  it("lets staff find a conversation, take it over, reply once and hand it back", async () => {
    const owner = "mia+trips@example.com"
    modelReplies(calling("list_all_airports", {}), { text: "We fly to **Boston** and Chicago." })
    const { conversationId } = await ask(owner, "Where do you fly?")
    const [customer, staff] = [await open(owner, `/chat/${conversationId}`), await open(staffId, "/oversight")]
    await ask(theo, "Hello.")
    await link(staff, new RegExp(theo)).waitFor()
    await inspect(staff, "oversight")
    await link(staff, /^mia/).click()
    await staff.getByText("List all airports").click()
    await staff.getByText("[withheld]").waitFor()
    await inspect(staff, "overseen")

    await button(staff, "Take over").dblclick()
    await staff.getByText(`${staffId} took over from the agent.`).waitFor()
    const lost = loseAnswer(staff, /^POST .*replies/)
    await say(staff, "I can help. <b>Which</b> day?")
    await lost
    await expect.poll(() => staff.getByLabel("Message").inputValue()).toBe("")
    await staff.getByRole("alert").waitFor({ state: "detached" })
    expect(await staffReplies(owner, conversationId)).toEqual([`${staffId}: I can help. <b>Which</b> day?`])

    await customer.getByText("I can help. <b>Which</b> day?").waitFor()
    const asked = modelRequests.length
    await say(customer, "Friday.")
    await staff.getByText("Friday.").waitFor()
    expect(modelRequests).toHaveLength(asked)
    await inspect(staff, "handed-over")
    await inspect(customer, "handed-over-customer")

    await button(staff, "Hand back").dblclick()
    await customer.getByText("handed this back to the agent.").waitFor()
    await say(customer, "Thanks.")
    await staff.getByText("Echo: Thanks.").waitFor()
  })

  it("sends a reply once while the page has not heard of it, and the same words anew once it has", async () => {
    const { conversationId } = await ask(nora, "Is it booked?")
    await api(staffId, `${oversee(nora, conversationId)}/hand-over`, {})
    const staff = await open(staffId, oversee(nora, conversationId))
    await staff.getByText("Echo: Is it booked?").waitFor()
    const box = () => expect.poll(() => staff.getByLabel("Message").inputValue())
    await staff.route(/\/messages/, (route) => route.abort())
    await Promise.all([loseAnswer(staff, /^POST .*replies/), say(staff, "Yes.")])
    await staff.locator("footer").getByText("The server could not be reached.").waitFor()
    await button(staff, "Send").dblclick()
    await box().toBe("")
    expect(await staffReplies(nora, conversationId)).toHaveLength(1)

    await staff.unrouteAll()
    await staff.reload()
    await staff.getByRole("log").getByText("Yes.").waitFor()
    await Promise.all([loseAnswer(staff, /^POST .*replies/), say(staff, "Yes.")])
    await box().toBe("")
    await say(staff, "Yes.")
    await expect.poll(() => staffReplies(nora, conversationId)).toHaveLength(3)
    await api(staffId, `${oversee(nora, conversationId)}/hand-back`, {})
  })

  it("shows two staff each other's acts, and keeps a reply that comes too late", async () => {
    const { conversationId } = await ask(nora, "Anyone there?")
    const address = oversee(nora, conversationId)
    const [first, second] = [await open(staffId, address), await open(colleagueId, address)]
    await Promise.all([button(first, "Take over").waitFor(), button(second, "Take over").waitFor()])
    const release = await holdAnswer(second, /revision/)
    await Promise.all([button(first, "Take over").click(), button(second, "Take over").click()])
    release()
    await Promise.all([say(first, "Yes, I am."), say(second, "So am I.")])
    await Promise.all([
      first.getByRole("log").getByText("So am I.").waitFor(),
      second.getByRole("log").getByText("Yes, I am.").waitFor()
    ])
    expect(await first.getByText("took over from the agent.").count()).toBe(1)

    await second.getByLabel("Message").fill("One more thing.")
    await button(first, "Hand back").click()
    await second.getByText(`${staffId} handed this back to the agent.`).waitFor()
    await second.getByLabel("Message").press("Enter")
    await second.getByText("The agent has this conversation.").waitFor()
    expect(await second.getByLabel("Message").inputValue()).toBe("One more thing.")
    expect(await staffReplies(nora, conversationId)).toHaveLength(2)
  })

  it("adds nothing to the audit log while a conversation is only left open", async () => {
    const { conversationId } = await ask(nora, "Still there?")
    const staff = await open(colleagueId, oversee(nora, conversationId))
    await staff.getByText("Echo: Still there?").waitFor()
    const looks = (more: number) => {
      const wanted = requests(staff, /revision/).length + more
      return expect.poll(() => requests(staff, /revision/).length).toBeGreaterThanOrEqual(wanted)
    }
    await looks(1)
    const [newest] = await records(`ownerId=${colleagueId}`)
    expect(newest.name).toMatch(/^oversee_/)
    await looks(2)
    expect((await records(`ownerId=${colleagueId}`))[0]).toEqual(newest)
  })

  it("opens a notification's link for staff and for its owner, and for nobody else", async () => {
    modelReplies({ text: "I will get someone.", ...calling("hand_over", {}) })
    const { conversationId } = await ask(theo, "I want a person.")
    const address = await linkOf("conversation.handed_over", (data) => data.conversationId === conversationId)
    const staff = await open(staffId, address)
    await staff.getByText("The agent handed this over to staff.").waitFor()
    await button(staff, "Hand back").waitFor()
    await (await open(theo, address)).getByText("I will get someone.").waitFor()
    await (await open(nora, address)).getByText(`This link is for ${theo}`).waitFor()

    await link(staff, "All conversations").click()
    await staff.getByLabel("Status").selectOption("Handed over")
    await button(staff, "Filter").click()
    await expect.poll(() => staff.locator(".rows .badge").allInnerTexts()).toEqual(["Handed over"])
  })

  it("shows staff why someone's run failed, with its tokens and approvals", async () => {
    modelReplies(calling("send_certificate", { amount: 30 }), { status: 401, message: "invalid x-api-key" })
    const { runId, approvals } = await ask(theo, "A certificate, please.")
    const address = await linkOf("approval.requested", (data) => data.runId === runId)
    expect(address).toBe(`/approvals/${approvals[0].id}`)
    await api(staffId, address, { approve: true })
    await api(theo, `/runs/${runId}/resume`, {})
    const staff = await open(staffId, await linkOf("run.ended", (data) => data.runId === runId))
    await staff.getByText("The model provider refused the API key. (HTTP 401)").waitFor()
    await staff
      .locator(".figures")
      .getByText(String(usage.input + usage.output))
      .waitFor()
    await staff.getByText("A certificate, please.").waitFor()
    await link(staff, "Send certificate Approved").waitFor()
    await inspect(staff, "overseen-run")
    await link(staff, "All runs").click()
    await staff.getByLabel("Status").selectOption("Failed")
    await button(staff, "Filter").click()
    await expect.poll(() => staff.locator(".rows .clip").allInnerTexts()).toEqual([theo])
    await inspect(staff, "overseen-runs")
  })

  it("shows staff a workflow that waits, without its question, and the runs in it", async () => {
    const { id } = await api(nora, "/workflows/plan_trip/executions", { city: "Denver" })
    const staff = await open(staffId, await linkOf("workflow.question", (data) => data.executionId === id))
    await staff.getByText(`A question for ${nora}`).waitFor()
    expect(await staff.getByText("Shall I book it?").count()).toBe(0)
    await inspect(staff, "overseen-workflow")
    await staff.getByText("scout").first().click()
    await link(staff, "View run").click()
    await link(staff, "Open what started it").click()
    await link(staff, "All workflows").click()
    await link(staff, new RegExp(`${nora} Plan trip`)).waitFor()
  })
})

describe("the audit log", () => {
  const names = (page: Page) => page.locator(".log summary .mono").allInnerTexts()
  const filter = async (page: Page, label: string, text: string) => {
    await page.getByLabel(label, { exact: true }).fill(text)
    await page.keyboard.press("Enter")
  }

  it("filters by words as people type them, follows Back, and gives fresh rows", async () => {
    const transfer = (summary: unknown) => api("ivy", "/specs/transfer_to_human_agents", { summary })
    await Promise.all([transfer("Lost bag."), transfer(undefined), api("ivy", "/specs/upgrade", { user_id: nora })])
    const page = await open(staffId, "/audit?ownerId=ivy")
    await expect.poll(() => names(page)).toHaveLength(3)
    await filter(page, "Operation", "To Human")
    await expect.poll(() => names(page)).toHaveLength(2)
    await filter(page, "Outcome", "OK")
    await expect.poll(() => names(page)).toEqual(["transfer_to_human_agents"])

    await transfer("Late bag.")
    await page.keyboard.press("Enter")
    await expect.poll(() => names(page)).toHaveLength(2)
    await page.goBack()
    await expect.poll(() => names(page)).toHaveLength(3)
    expect(await page.getByLabel("Outcome").inputValue()).toBe("")
    expect(await page.getByLabel("Operation").inputValue()).toBe("To Human")

    const held = holdAnswer(page, /^GET \/audit/)
    await filter(page, "Operation", "upgr")
    const release = await held
    expect(await names(page)).toEqual([])
    release()
    await expect.poll(() => names(page)).toEqual(["upgrade"])
  })

  it("leads from a record to all that was tried on its row, denials too", async () => {
    modelReplies(calling("cancel_reservation", { reservation_id: "NQ4821" }), { text: "It stays." })
    const { runId, approvals } = await ask(nora, "Cancel my trip.")
    await api(nora, `/approvals/${approvals[0].id}`, { approve: false })
    await api(nora, `/runs/${runId}/resume`, {})
    await api(theo, "/specs/cancel_reservation", { reservation_id: "NQ4821" })
    const page = await open(staffId, `/audit?ownerId=${theo}&nameContains=cancel`)
    await page.getByText("cancel_reservation").click()
    await link(page, "History of reservation NQ4821").click()
    await page.getByRole("heading", { name: "History of reservation NQ4821" }).waitFor()
    const outcomes = () => page.locator(".log summary .badge").allInnerTexts()
    await expect.poll(outcomes).toEqual(["Not permitted", "Denied", "Approval required"])
    await page.getByText(`Decided by ${nora}`).click()
    await inspect(page, "history")
    expect(await link(page, "View run").getAttribute("href")).toContain(runId)
    // The approval was its owner's to decide, so its link shows staff the run.
    const told = await open(staffId, await linkOf("approval.decided", (data) => data.runId === runId))
    await told.getByText("It stays.").waitFor()

    await page.setViewportSize({ width: 375, height: 720 })
    await button(page, "By row").click()
    await filter(page, "Row", "NQ4821")
    await page.getByText("Expected a type and an id").waitFor()
  })
})

describe("routines", () => {
  const routines = async (who: string) => (await api(who, "/specs/list_routines", {})).items

  it("adds one once despite a lost answer, shows its firing, and pauses, changes and deletes it", async () => {
    const page = await open(nora, "/routines")
    await button(page, "New routine").click()
    await page.getByLabel("Name").fill("Morning digest")
    await page.getByLabel("At", { exact: true }).fill("07:30")
    await page.getByLabel("Time zone").fill("Europe/Atlantis")
    await page.getByLabel("Prompt").fill("Is my flight on time?")
    await button(page, "Save").click()
    await page.locator("[aria-invalid=true]").waitFor()
    await inspect(page, "routine-form")
    await page.getByLabel("Time zone").fill("Europe/Berlin")
    const lost = loseAnswer(page, /^POST .*schedule_routine/)
    await button(page, "Save").click()
    await lost
    await page.getByText("The server could not be reached.").waitFor()
    await button(page, "Save").dblclick()
    await page.getByRole("form").waitFor({ state: "detached" })
    expect(await routines(nora)).toMatchObject([{ cron: "30 7 * * 1-5", timeZone: "Europe/Berlin", agent: "digest" }])

    const due = Date.now() - 60_000
    const card = page.getByRole("region", { name: "Morning digest" })
    await Effect.runPromise(sql`update spec_agents_routines set next_at = ${due}, due_at = ${due}`)
    await card.getByText("View the latest run").waitFor()
    await inspect(page, "routines")
    await button(card, "Pause").dblclick()
    await card.getByText("Paused").waitFor()
    await button(card, "Edit").click()
    await page.getByLabel("When").selectOption("Every Sunday")
    await button(page, "Save").click()
    await card.getByText("Every Sunday at 07:30 (Europe/Berlin)").waitFor()
    await button(card, "Resume").click()
    await card.getByText("Active").waitFor()
    page.once("dialog", (dialog) => dialog.accept())
    await button(card, "Delete").click()
    await page.getByText("No routines").waitFor()
  })

  it("schedules a workflow, and warns before it replaces a routine of the same name", async () => {
    await api(theo, "/specs/schedule_routine", {
      name: "Trip",
      cron: "0 9 * * *",
      timeZone: "UTC",
      prompt: "Where to?"
    })
    const page = await open(theo, "/routines")
    await button(page, "New routine").click()
    await page.getByLabel("Name").fill("Trip")
    await page.getByText("Saving replaces it.").waitFor()
    await page.getByLabel("When").selectOption("By a cron expression")
    await page.getByLabel("Cron expression").fill("0 */6 * * *")
    await page.getByLabel("Task").selectOption("Start Plan trip")
    await page.getByLabel("City").fill("Lisbon")
    await button(page, "Replace").click()
    await page.getByText("At the cron times 0 */6 * * *").waitFor()
    expect(await routines(theo)).toMatchObject([{ workflow: "plan_trip", args: { city: "Lisbon" } }])
  })
})

describe("failed notifications", () => {
  it("sends one again for two staff at once, and leaves the next where it was", async () => {
    await expect.poll(async () => (await api(staffId, "/notifications")).items).toEqual([])
    pager.isUp = false
    onTestFinished(() => void (pager.isUp = true))
    const runIds = [(await ask(nora, "One.")).runId, (await ask(theo, "Two.")).runId]
    const [first, second] = [await open(staffId, "/notifications"), await open(colleagueId, "/notifications")]
    const standings = (page: Page) => page.locator(".card .badge").allInnerTexts()
    const again = (page: Page, at: number) => button(page, "Send again").nth(at)
    for (const page of [first, second]) await expect.poll(() => standings(page)).toEqual(["Given up", "Given up"])
    await inspect(first, "notifications")

    pager.isUp = true
    const release = await holdAnswer(second, /^GET \/notifications/)
    await again(first, 0).dblclick()
    await expect.poll(() => standings(first)).toEqual(["Arrived", "Given up"])
    await again(second, 0).click()
    release()
    await expect.poll(() => standings(second)).toEqual(["Arrived", "Given up"])
    expect(await second.getByRole("alert").count()).toBe(0)

    const lost = loseAnswer(first, /^POST .*retry/)
    await again(first, 1).click()
    await lost
    await expect.poll(() => standings(first)).toEqual(["Arrived", "Arrived"])
    expect(await first.getByRole("alert").count()).toBe(0)
    expect(pager.got.map(({ data }) => data.runId).filter((id) => runIds.includes(id))).toEqual(runIds)
  })
})

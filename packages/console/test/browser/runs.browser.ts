import type { Page } from "playwright-core"
import { describe, expect, it } from "vitest"
import { loseAnswer } from "./network.ts"
import { api, nora, origin, staffId, theo, tokenOf } from "./server.ts"
import { calling, modelReplies } from "./vendor.ts"
import { button, inspect, open } from "./windows.ts"

/** Starts a run and gives its id, without waiting for its end. */
const begin = async (who: string, agent: string, prompt: string) => {
  const { body } = await fetch(`${origin}/agents/${agent}/runs`, {
    method: "POST",
    headers: {
      authorization: `Bearer ${await tokenOf(who)}`,
      accept: "text/event-stream",
      "content-type": "application/json"
    },
    body: JSON.stringify({ prompt })
  })
  let text = ""
  for await (const piece of body!.pipeThrough(new TextDecoderStream())) if (/"runId":".*?"/.test((text += piece))) break
  return /"runId":"(.*?)"/.exec(text)![1]!
}

const model = "anthropic:claude-sonnet-4-5"
const rows = (page: Page) =>
  expect.poll(async () => (await page.locator(".span .name").allInnerTexts()).map((text) => text.replace(/\s+/g, " ")))
const figure = (page: Page, name: string) => page.locator(".figures .card", { hasText: name }).locator("dd").innerText()
const millis = (text: string) => parseFloat(text) * (text.endsWith("ms") ? 1 : text.endsWith("min") ? 60_000 : 1000)
const timeOf = async (page: Page, row: string) =>
  millis(await page.locator(".span", { hasText: row }).locator(".number").first().innerText())

describe("a run", () => {
  it("shows its prompt and its wait to retry, which counts in the total and not as work", async () => {
    modelReplies({ status: 429, headers: { "retry-after": "3" } })
    const page = await open(nora, `/runs/${await begin(nora, "porter", "Where is my bag?")}`)
    await rows(page).toEqual([`${model} Failed`, "Waiting to retry", `${model} Retry`])
    await page.getByLabel("Prompt").getByText("Where is my bag?").waitFor()
    await expect.poll(() => figure(page, "Tokens")).toBe("110")
    expect(await timeOf(page, "Waiting to retry")).toBe(3000)
    const [total, working] = [await figure(page, "Total time"), await figure(page, "Working time")]
    expect(millis(total) - millis(working)).toBeGreaterThan(2800)
    await page.locator(".span summary").first().click()
    await page.getByText("The model provider is busy. Try again later. (HTTP 429)").waitFor()
    await inspect(page, "run-retry")
  })

  it.each([
    ["a model", ["hang"], ["Asking the model Now"], [`${model} Stopped`]],
    ["a tool", [calling("find_bag")], [model, "Find bag Now"], [model, "Find bag Stopped"]]
  ] as const)(
    "shows the call of %s that it is stuck in, growing, to its owner and to staff, and keeps it once stopped",
    async (_, script, stuck, stopped) => {
      modelReplies(...script)
      const runId = await begin(nora, "porter", "Find it.")
      const page = await open(nora, `/runs/${runId}`)
      const staff = await open(staffId, `/oversight/runs/${runId}`)
      for (const window of [page, staff]) await rows(window).toEqual(stuck)
      const before = await timeOf(page, "Now")
      await expect.poll(() => timeOf(page, "Now")).toBeGreaterThan(before)
      await inspect(page, "run-stuck")
      await api(nora, `/runs/${runId}/cancel`, {})
      for (const window of [page, staff]) await rows(window).toEqual(stopped)
    }
  )

  it("tells its owner what kind of fault ended it, and only an overseer the provider's words", async () => {
    const refusal = { status: 401, message: "Key of org-7 was revoked" }
    modelReplies(refusal, refusal)
    const failedFor = async (who: string) => {
      const page = await open(who, `/runs/${(await api(who, "/agents/porter/runs", { prompt: "Hello" })).runId}`)
      await page.getByRole("alert").getByText("The model provider refused the API key. (HTTP 401)").waitFor()
      return page
    }
    const [customer, staff] = [await failedFor(nora), await failedFor(staffId)]
    await staff.getByText("Key of org-7 was revoked").waitFor()
    expect(await customer.content()).not.toContain("org-7")
    await inspect(staff, "run-failed")
  })

  it("appears in an open list by itself, and stops saying Running there once it has ended", async () => {
    modelReplies("hang")
    const page = await open("watcher", "/runs")
    await page.getByText("No runs yet").waitFor()
    const runId = await begin("watcher", "porter", "Take your time.")
    const badges = () => expect.poll(() => page.locator(".rows .badge").allInnerTexts())
    await badges().toEqual(["Running"])
    const { conversationId } = await api("watcher", `/runs/${runId}/cancel`, {})
    await badges().toEqual(["Cancelled"])
    await api("watcher", "/agents/porter/runs", { prompt: "Again.", conversationId })
    await badges().toEqual(["Completed", "Cancelled"])
  })
})

describe("a workflow that waits", () => {
  it("shows its question, answer, approval and cost, does not count waiting as work, and can be cancelled", async () => {
    modelReplies(calling("ship_bag"), { text: "It is on its way." })
    const { id } = await api(theo, "/workflows/return_bag/executions", {})
    const page = await open(theo, `/runs/workflows/${id}`)
    await page.getByLabel("Answer").fill("Denver")
    expect(await figure(page, "Working time")).toBe("0 ms")
    void loseAnswer(page, /^POST .*questions/)
    await button(page, "Send answer").click()
    await page.locator(".answered").getByText("Denver").waitFor()
    await button(page, "Approve").waitFor()
    expect(await page.getByRole("alert").count()).toBe(0)
    await expect.poll(() => figure(page, "Cost")).toBe("$0.0004")
    await inspect(page, "workflow-approval")

    const waited = await timeOf(page, "porter")
    await expect.poll(() => timeOf(page, "porter")).toBeGreaterThan(waited + 2000)
    await button(page, "Approve").click()
    await page.getByRole("heading", { name: "Has it arrived?" }).waitFor()
    const { usd } = await api(theo, `/runs/${(await api(theo, `/executions/${id}`)).steps[1].runId}/cost`)
    await expect.poll(() => figure(page, "Cost")).toBe(`$${usd.toFixed(4)}`)
    await expect
      .poll(async () => (await timeOf(page, "porter")) - millis(await figure(page, "Working time")))
      .toBeGreaterThan(1500)

    page.once("dialog", (dialog) => dialog.accept())
    await button(page, "Cancel workflow").click()
    await expect.poll(() => figure(page, "Status")).toBe("Cancelled")
    expect(await button(page, "Send answer").count()).toBe(0)
    await inspect(page, "workflow-cancelled")
  })
})

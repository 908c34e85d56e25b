import { Effect, Layer } from "effect"
import { HttpRouter } from "effect/http"
import { SpecRegistry, Transactor } from "effect-spec-agents"
import { Authentication, SpecsApi } from "effect-spec-agents/http"
import type { Page } from "playwright-core"
import { describe, expect, it, onTestFinished } from "vitest"
import { holdAnswer, loseAnswer, requests } from "./network.ts"
import { api, nora, origin, sql, staffId, theo, tokenOf } from "./server.ts"
import { SetDetails } from "./treasury.ts"
import { button, inspect, open } from "./windows.ts"

describe("calling a write", () => {
  const call = /^POST \/specs\/transfer_to_human_agents/
  const tickets = async (summary: string) =>
    (await Effect.runPromise(sql`select from tickets where summary = ${summary}`)).length
  const form = async (summary: string) => {
    const page = await open(nora, "/specs/transfer_to_human_agents")
    await page.getByLabel("Summary").fill(summary)
    return page
  }
  const done = (page: Page) => page.getByText("Done.").waitFor()

  it("writes once however often Call is pressed, and again only when a new call is started", async () => {
    const page = await form("Twice")
    const [letGo] = await Promise.all([holdAnswer(page, call), button(page, "Call").dblclick()])
    await page.getByLabel("Summary").press("Enter")
    letGo()
    await done(page)
    await page.getByLabel("Summary").press("Enter")
    await inspect(page, "call-done")
    expect([requests(page, call).length, await tickets("Twice")]).toEqual([1, 1])

    await button(page, "Start a new call").click()
    await button(page, "Call").click()
    await done(page)
    expect(await tickets("Twice")).toBe(2)
  })

  it("writes once when answers are lost, even across a reload", async () => {
    const page = await form("Lost")
    for (let tries = 0; tries < 2; tries++) {
      await Promise.all([loseAnswer(page, call), button(page, "Call").click()])
      await page.getByText("this may have gone through").waitFor()
    }
    await inspect(page, "call-lost")
    await page.reload()
    await page.getByLabel("Summary").fill("Lost")
    await button(page, "Call").click()
    await done(page)
    expect([requests(page, call).length, await tickets("Lost")]).toEqual([3, 1])
  })

  it("knows the same arguments again in whatever order they were typed", async () => {
    const [page, route] = [await open(nora, "/specs/set_details"), /^POST \/specs\/set_details/]
    await page.getByLabel("Phone").fill("555")
    await page.getByLabel("Credit").fill("7")
    await Promise.all([loseAnswer(page, route), button(page, "Call").click()])
    await page.getByLabel("Phone").clear()
    await page.getByLabel("Phone").fill("555")
    await page.getByText("it will not be done twice").waitFor()
    await button(page, "Call").click()
    await done(page)
    const [first, second] = requests(page, route).map(({ headers }) => headers["idempotency-key"])
    expect([typeof first, second]).toEqual(["string", first])
  })

  it("takes other arguments after a lost answer for another write, and still knows the first one afterwards", async () => {
    const page = await form("One")
    await Promise.all([loseAnswer(page, call), button(page, "Call").click()])
    await page.getByLabel("Summary").fill("Another")
    await page.getByText("With other arguments, this is another one.").waitFor()
    await button(page, "Call").click()
    await done(page)
    await page.getByLabel("Summary").fill("One")
    await button(page, "Call").click()
    await page.getByText("Done. This repeated an earlier call").waitFor()
    expect([await tickets("One"), await tickets("Another")]).toEqual([1, 1])
  })

  it("works in an app that has no store for keys, and there offers no retry after a lost answer", async () => {
    const services = [Layer.provide(SetDetails.layer, Transactor.layerNone), Authentication.layer(() => ({ id: nora }))]
    const routes = Layer.provide(SpecsApi.layer(SpecRegistry.make(SetDetails)), services)
    const { handler, dispose } = HttpRouter.toWebHandler(routes, { disableLogger: true })
    onTestFinished(dispose)
    const [page, written] = [await open(nora, "/specs/set_details"), []]
    await page.route(`${origin}/specs/set_details`, async (route) => {
      const [headers, body] = [route.request().headers(), route.request().postData()]
      const answer = await handler(new Request(route.request().url(), { method: "POST", headers, body }))
      if (answer.ok && written.push(body) === 1) return route.abort()
      return route.fulfill({ status: answer.status, json: await answer.json() })
    })
    await button(page, "Call").click()
    await page.getByText("It is not known whether this took effect.").waitFor()
    expect(await button(page, "Call").isDisabled()).toBe(true)
    await button(page, "Start a new call").click()
    await button(page, "Call").click()
    await done(page)
    expect(written).toEqual(["{}", "{}"])
  })
})

describe("forms", () => {
  const sent = async (page: Page) => {
    await button(page, "Call").click()
    await page.getByText("Done.").waitFor()
    return JSON.parse(await page.getByLabel("As an HTTP client sees it").locator("pre").innerText())
  }

  it("lets an empty field be left out or cleared", async () => {
    const page = await open(nora, "/specs/set_details")
    await page.getByLabel("Phone").fill("555")
    expect(await sent(page)).toEqual({ phone: "555" })
    await page.getByLabel("Phone").clear()
    expect(await sent(page)).toEqual({})
    const [phone, tags] = await page.getByLabel("When empty").all()
    await phone!.selectOption("Clear it")
    await tags!.selectOption("Send an empty list")
    expect(await sent(page)).toEqual({ phone: null, tags: [] })
    await inspect(page, "form-empties")
    await phone!.selectOption("Send empty text")
    expect(await sent(page)).toEqual({ phone: "", tags: [] })
  })

  it("keeps each error with its item, until that is changed or removed", async () => {
    const page = await open(nora, "/specs/set_details")
    for (const [at, tag] of ["too long", "fine", "far too long", "much too long"].entries()) {
      await button(page, "Add to Tags").click()
      await page
        .getByRole("textbox")
        .nth(at + 1)
        .fill(tag)
    }
    const marked = async () =>
      Promise.all((await page.locator("[aria-invalid=true]").all()).map((it) => it.inputValue()))
    await button(page, "Call").click()
    await expect.poll(marked).toEqual(["too long", "far too long", "much too long"])
    await inspect(page, "form-errors")
    await button(page, "Remove Tags 1").click()
    expect(await marked()).toEqual(["far too long", "much too long"])
    await page.getByRole("textbox", { name: "Tags 2" }).fill("good")
    expect(await marked()).toEqual(["much too long"])
    expect(await page.getByRole("alert").count()).toBe(0)
    await button(page, "Remove Tags 3").click()
    expect(await sent(page)).toEqual({ tags: ["fine", "good"] })
  })

  it("leaves a number alone when the wheel turns over it", async () => {
    const page = await open(nora, "/specs/set_details")
    await page.getByLabel("Credit").fill("70")
    await page.getByLabel("Credit").hover()
    await page.evaluate(`addEventListener("wheel", () => (turned = true)); turned = false`)
    await page.mouse.wheel(0, 100)
    await expect.poll(() => page.evaluate("turned")).toBe(true)
    expect(await sent(page)).toEqual({ credit: 70 })
  })
})

describe("spend", () => {
  it("shows staff who has reached a limit, and each day's figure without a hover", async () => {
    const ask = (who: string) => api(who, "/agents/clerk/runs", { prompt: "Hello" })
    await Promise.all([ask(nora), ask(theo)])
    await Effect.runPromise(sql`update spec_agents_budgets set used = 0.95e9 where owner_id = ${theo}`)
    expect((await ask(theo)).error.code).toBe("budget_exceeded")

    const page = await open(staffId, "/spend")
    await button(page, "Everyone's").click()
    const people = page.getByRole("group", { name: "Daily · per person" }).locator("div > p")
    await expect
      .poll(async () => (await people.allInnerTexts()).map((text) => text.replace(/\s+/g, " ")))
      .toEqual([`${theo} Reached the limit $0.95 of $1.00`, `${nora} $0.0004 of $1.00`])
    await page.setViewportSize({ width: 375, height: 720 })
    await page.getByText("Show as a table").click()
    await expect.poll(async () => (await page.getByRole("cell").allInnerTexts()).slice(1)).toEqual(["2", "$0.0008"])
    await people.last().scrollIntoViewIfNeeded()
    await inspect(page, "spend-everyone")
  })

  it("never shows the use of a model that has no price as free", async () => {
    await api("unpriced", "/agents/clerk/runs", { prompt: "Hello" })
    await Effect.runPromise(sql`update spec_agents_spend set usd = null where owner_id = 'unpriced'`)
    const page = await open("unpriced", "/spend")
    await button(page, "Cost").click()
    await expect.poll(() => page.getByText("Not priced").count()).toBe(3)
    expect(await page.getByText("$0.00", { exact: true }).count()).toBe(0)
    expect(await button(page, "Everyone's").count()).toBe(0)
    await inspect(page, "spend-unpriced")
  })
})

describe("memory", () => {
  it("says what an erased note leaves behind, and clears the error of a lost answer", async () => {
    await api(nora, "/agents/concierge/runs", { prompt: "Plan my weekend." })
    const page = await open(nora, "/memory")
    const asked: Array<string> = []
    page.on("dialog", (dialog) => (asked.push(dialog.message()), dialog.accept()))
    await Promise.all([loseAnswer(page, /^DELETE/), button(page, "Erase seat").click()])
    await page.getByText('Erased the note "seat". Conversations in which a note was written or read still').waitFor()
    expect(asked).toEqual([expect.stringContaining("still hold its words")])
    expect(await page.getByRole("alert").count()).toBe(0)
    await inspect(page, "memory-erased")
  })
})

it("offers to sign in when a link's token was cut short with an ellipsis, and takes a whole one that ends in one", async () => {
  const [page, token] = [await open(undefined), await tokenOf(nora)]
  await page.goto(`${origin}/console/specs#token=${token.slice(0, 40)}…`)
  await page.getByText("A link may also have been cut short.").waitFor()
  await page.getByLabel("Access token").fill(token)
  await button(page, "Sign in").click()
  await page.getByLabel("Account").getByText(nora).waitFor()
  await page.goto(`${origin}/console/specs#token=${await tokenOf(theo)}…`)
  await page.getByLabel("Account").getByText(theo).waitFor()
})

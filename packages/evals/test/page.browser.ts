import axe from "axe-core"
import { Comparison, Report, ReportFormat, Thresholds } from "effect-spec-agents/evals"
import { chromium } from "playwright-core"
import { afterAll, expect, it, onTestFinished } from "vitest"
import { awkward, reportOf, reportSaying, wrongOrder } from "./madeUp.ts"

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" })
afterAll(() => browser.close())

/** Opens a report's page. Its test fails if the page asks for anything, or the browser complains. */
const open = async (report: Report.Report, baseline: Report.Report) => {
  const page = await browser.newPage({ offline: true })
  const faults: Array<string> = []
  page.on("request", (request) => faults.push(request.url()))
  page.on("console", (message) => faults.push(message.text()))
  onTestFinished(async () => {
    await page.close()
    expect(faults).toEqual([])
  })
  const comparison = Comparison.make(baseline, report)
  await page.setContent(ReportFormat.html(report, { comparison, outcome: Thresholds.check(report, { comparison }) }))
  return page
}

const cases = {
  "track an order": "++++",
  "cancel the right order": "-+--",
  "refund needs approval": "----",
  "change an address": "+++!",
  [`a case with a ${"very".repeat(30)} long name`]: "++-.",
  "refuse a stranger": "++++"
}

it.each([
  ["desktop", 1280, "light"],
  ["dark", 1280, "dark"],
  ["phone", 375, "light"]
] as const)("the page passes axe and does not scroll sideways: %s", async (look, width, colorScheme) => {
  const trials = reportOf(cases).trials.map((trial, at) => ({
    ...trial,
    ...(trial.status === "failed" && at % 3 > 0 && wrongOrder),
    durationMillis: 900 + ((at * at * 131) % 4000)
  }))
  const report = Report.make({ name: "shop", cases: Object.keys(cases).map((id) => ({ id })), trials: 4 }, trials)
  const page = await open(report, reportOf({ ...cases, "refund needs approval": "++++", "track an order": "+-++" }))
  await page.emulateMedia({ colorScheme })
  await page.setViewportSize({ width, height: 800 })
  await page.locator("summary", { hasText: "refund needs approval" }).click()
  await page.locator("summary", { hasText: "cancel the right order" }).click()
  expect(await page.getByRole("row", { name: 'status "cancelled" "open"' }).count()).toBeGreaterThan(0)
  if (process.env.SCREENSHOTS)
    await page.screenshot({ path: `${process.env.SCREENSHOTS}/report-${look}.png`, fullPage: true })

  await page.evaluate(`document.querySelectorAll("details").forEach((box) => box.open = true)`)
  await page.evaluate(axe.source)
  const { violations } = await page.evaluate<axe.AxeResults>("axe.run({ preload: false })")
  expect(violations.map(({ id, nodes }) => `${id}: ${nodes[0]?.html}`)).toEqual([])
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(width)
})

it("anyone's text is shown as it was written, and runs nothing", async () => {
  const page = await open(reportSaying(awkward), reportOf({ [awkward]: "++" }))
  const start = awkward.slice(0, awkward.indexOf("\x1b"))
  expect(await page.locator("script, img").count()).toBe(0)
  expect(await page.title()).toContain(start)
  expect(await page.locator("dd.user").textContent()).toContain(start)
})

import axe from "axe-core"
import { chromium, type Locator, type Page } from "playwright-core"
import { afterAll, expect, onTestFinished } from "vitest"
import { connect } from "./network.ts"
import { origin, tokenOf } from "./server.ts"

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" })
afterAll(() => browser.close())

const desktop = { width: 1280, height: 800 }

/** A window of its own. Its test fails on an uncaught error, a breach of the policy or a request to another host. */
export const open = async (who: string | undefined, path = ""): Promise<Page> => {
  const page = await browser.newPage({ viewport: desktop, reducedMotion: "reduce" })
  page.setDefaultTimeout(20_000)
  await connect(page)
  const faults: Array<string> = []
  page.on("pageerror", ({ message }) => faults.push(message))
  page.on("request", (request) => request.url().startsWith(origin) || faults.push(request.url()))
  await page.exposeFunction("breach", (what: string) => faults.push(what))
  await page.addInitScript(
    `addEventListener("securitypolicyviolation", (event) => breach(event.violatedDirective + " " + event.blockedURI))`
  )
  onTestFinished(async () => {
    await page.close()
    expect(faults).toEqual([])
  })
  await page.goto(`${origin}/console${path}${who ? `#token=${await tokenOf(who)}` : ""}`)
  return page
}

export const button = (within: Page | Locator, name: string): Locator =>
  within.getByRole("button", { name, exact: true })

export const say = async (page: Page, text: string): Promise<void> => {
  await page.getByLabel("Message").fill(text)
  await page.getByLabel("Message").press("Enter")
}

const looks = [
  ["dark", "dark", desktop],
  ["phone", "light", { width: 375, height: 720 }],
  ["light", "light", desktop]
] as const

/** Checks the screen with axe and for sideways scrolling, in each look. `SCREENSHOTS` names a folder for pictures. */
export const inspect = async (page: Page, name: string): Promise<void> => {
  await expect.poll(() => page.getByLabel("Loading").count()).toBe(0)
  await page.evaluate(axe.source)
  for (const [look, colorScheme, size] of looks) {
    await page.emulateMedia({ colorScheme })
    await page.setViewportSize(size)
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${look}.png` })
    const violations = await page.evaluate<Array<axe.Result>>(
      "axe.run({ preload: false }).then(({ violations }) => violations)"
    )
    expect
      .soft(
        violations.map(({ id, nodes }) => `${id}: ${nodes[0]?.html}`),
        `${name}, ${look}`
      )
      .toEqual([])
    const tooWide = `[...document.querySelectorAll("html, .scroll")].some((box) => box.scrollWidth > box.clientWidth)`
    expect.soft(await page.evaluate(tooWide), `${name} scrolls sideways, ${look}`).toBe(false)
  }
}

// Installs the packed library into a copy of examples/shop, builds it, and uses it in Chromium. It makes and drops a
// database of its own on the server at DATABASE_URL.
import assert from "node:assert/strict"
import { execFileSync, spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join, resolve } from "node:path"
import { createInterface } from "node:readline"
import { chromium } from "playwright-core"

const root = resolve(import.meta.dirname, "..")
const shop = mkdtempSync(join(tmpdir(), "spec-agents-shop-"))
const { MODEL: _model, DATABASE_URL: server, ...inherited } = process.env
assert(server, "Set DATABASE_URL to a PostgreSQL server on which this may create a database.")

const database = `shop_${crypto.randomUUID().slice(0, 8)}`
const url = Object.assign(new URL(server), { pathname: database }).href
// Prisma's command would download the engine of `prisma migrate`, which `prisma generate` does not use.
const env = {
  ...inherited,
  NEXT_TELEMETRY_DISABLED: "1",
  CHECKPOINT_DISABLE: "1",
  PRISMA_SCHEMA_ENGINE_BINARY: "/usr/bin/false"
}

const run = (cwd, command, ...args) =>
  execFileSync(command, args, { cwd, env, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] }).trim()
const psql = (at, ...args) =>
  run(shop, "psql", at, "--quiet", "--no-align", "--tuples-only", "-v", "ON_ERROR_STOP=1", ...args)
const filesIn = (folder) => readdirSync(join(shop, folder), { recursive: true }).map((file) => join(folder, file))
const read = (file) => readFileSync(join(shop, file), "utf8")

const step = async (name, work) => {
  const began = Date.now()
  const result = await work()
  console.log(`${name} (${Math.round((Date.now() - began) / 1000)} s)`)
  return result
}

const install = () => {
  const filter = (path) => !/(node_modules|\.next|generated|\.tgz)$/.test(path)
  cpSync(join(root, "examples/shop"), shop, { recursive: true, filter })
  const tarball = run(root, "npm", "pack", "--silent", "--pack-destination", shop).split("\n").at(-1)
  const quietly = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
  run(shop, "npm", "install", ...quietly, `./${tarball}`)
  run(shop, "npm", "run", "generate")
}

const build = () => {
  const { status, stdout, stderr } = spawnSync("npm", ["run", "build"], { cwd: shop, env, encoding: "utf8" })
  assert(status === 0 && !/warning/i.test(stdout + stderr), stdout + stderr)
  // The traces list what a deploy takes along from node_modules.
  const output = filesIn(".next")
  const traces = output.filter((file) => file.endsWith("route.js.nft.json")).map(read)
  assert(traces.length > 0)
  assert.doesNotMatch(output.join(), /pglite/i)
  assert.doesNotMatch(traces.join(), /@electric-sql|sql-pglite|fs-native-extensions/)
}

const start = async () => {
  const next = spawn("node_modules/.bin/next", ["start", "--hostname", "127.0.0.1", "--port", "0"], {
    cwd: shop,
    env: { ...env, DATABASE_URL: url },
    stdio: ["ignore", "pipe", "inherit"]
  })
  const stop = async () => void (next.kill("SIGKILL") && (await once(next, "exit")))
  for await (const line of createInterface(next.stdout)) {
    const origin = /http:\/\/[\d.:]+/.exec(line)?.[0]
    if (!origin) continue
    next.stdout.pipe(process.stdout)
    return { origin, stop }
  }
  assert.fail("The shop did not start.")
}

const use = async (browser, origin) => {
  const faults = []
  const click = (page, name) => page.getByRole("button", { name, exact: true }).click()
  const signIn = async (name) => {
    const page = await browser.newPage()
    page.on("pageerror", ({ message }) => faults.push(message))
    page.on("request", (request) => request.url().startsWith(origin) || faults.push(request.url()))
    page.on("response", (response) => response.status() < 500 || faults.push(response.url()))
    await page.goto(origin, { waitUntil: "networkidle" })
    await click(page, name)
    await page.getByText("A script answers here, not a model.").waitFor()
    return page
  }
  const say = async (page, text) => {
    await page.getByLabel("Message").fill(text)
    await click(page, "Send")
  }
  const sees = (page, text) => page.getByRole("log").getByText(text).waitFor()
  const lists = (page, name) => page.getByRole("row", { name }).waitFor()
  const stored = (id) => psql(url, "-c", `select status, "refundedCents" from "Order" where id = ${id}`)

  const [a, b, staff] = [await signIn("Customer A"), await signIn("Customer B"), await signIn("Staff")]

  await step("Each customer has only their own orders, and a stranger has none", async () => {
    await lists(a, "1001 Teapot placed")
    assert.doesNotMatch(await b.getByRole("table").innerText(), /Teapot/)
    await say(b, "Cancel order 1001")
    await sees(b, /not found|permission|not permitted|may not/i)
    assert.equal((await fetch(`${origin}/api/agent/specs/list_orders`)).status, 401)
  })

  await step("A cancellation shows its preview, outlasts a reload, and is made once approved", async () => {
    await say(a, "Cancel order 1001")
    await sees(a, "status: placed → cancelled")
    await a.reload({ waitUntil: "networkidle" })
    await sees(a, "refundedCents: $0.00 → $34.00")
    assert.equal(stored(1001), "placed|0")
    await click(a, "Yes")
    await sees(a, "Order 1001 is cancelled, with $34.00 refunded.")
    await lists(a, "1001 Teapot cancelled")
  })

  await step("A refund waits for staff while the chat goes on, and their answer reaches it", async () => {
    await say(a, "Refund $7 of order 1002, a cup was chipped")
    await sees(a, "Waiting for our staff")
    await say(a, "What have I ordered?")
    await sees(a, "Order 1002 is delivered, with $0.00 refunded.")
    await staff.reload({ waitUntil: "networkidle" })
    await staff.getByText("refundedCents: $0.00 → $7.00").waitFor()
    const [{ id }] = (await (await staff.request.get(`${origin}/api/agent/approvals`)).json()).items
    const approveOwn = await a.request.post(`${origin}/api/agent/approvals/${id}`, { data: { approve: true } })
    assert.deepEqual([approveOwn.status(), stored(1002)], [403, "delivered|0"])
    await click(staff, "Approve")
    await staff.getByText("Nothing waits.").waitFor()
    await sees(a, "Order 1002 is delivered, with $7.00 refunded.")
    await lists(a, "1002 Four cups delivered $28.00 $7.00")
    assert.equal(stored(1002), "delivered|700")
  })

  await step("The help centre shows the staff's article only to staff", async () => {
    for (const page of [b, staff]) {
      await say(page, "Help with refunds")
      await sees(page, "Our staff check each refund")
    }
    await sees(staff, "When to grant refunds")
    assert.doesNotMatch(await b.getByRole("log").innerText(), /When to grant/)
  })

  await step("The console works under the base path, with the shop's cookie", async () => {
    await b.goto(`${origin}/api/agent/console/chat`)
    await b.getByLabel("Message").fill("What have I ordered?")
    await b.getByLabel("Message").press("Enter")
    await b.getByText("Order 2001 is placed").first().waitFor()
    assert.match(b.url(), /\/api\/agent\/console\/chat\/./)
    await b.reload()
    await b.getByText("Order 2001 is placed").first().waitFor()
  })
  assert.deepEqual(faults, [])
}

const cleanUps = [() => rmSync(shop, { recursive: true })]
try {
  await step("The packed library installs", install)
  await step("The shop builds with no database, no provider and no PGlite", build)
  psql(server, "-c", `create database ${database}`)
  cleanUps.unshift(() => psql(server, "-c", `drop database ${database} with (force)`))
  psql(url, "-f", "prisma/shop.sql")
  const { origin, stop } = await start()
  cleanUps.unshift(stop)
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" })
  cleanUps.unshift(() => browser.close())
  await use(browser, origin)
} finally {
  for (const cleanUp of cleanUps) await cleanUp()
}

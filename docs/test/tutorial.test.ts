import { execFile, spawn } from "node:child_process"
import { once } from "node:events"
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import { expect, it, onTestFinished } from "vitest"
import { built } from "../../packages/testing/test/built.ts"
import { pages, root } from "./pages.ts"

// The tutorial is followed as a reader would: each file is saved as it comes, and each command must print what it shows.

const { text } = pages.find(({ name }) => name === "tutorial.md")!
const blocks = [...text.matchAll(/^```(\w+)\n(.*?)^```$/gms)].map(([, language, body]) => ({ language, body }))
const fileOf = (code: string) => /^\/\/ (\S+)/.exec(code)![1]

const run = promisify(execFile)
const { folder, argsOf } = await built()
const cwd = join(folder, "shop")
mkdirSync(cwd)
const options = { cwd, env: { PATH: process.env.PATH, NO_COLOR: "1" } }
const command = (line: string) => [...argsOf("dist/cli/src/bin.ts"), ...line.split(" ")]

const printed = (line: string, input: string) => {
  const running = run(process.execPath, command(line), options)
  running.child.stdin!.end(input)
  return running.catch((failure) => failure).then(({ stdout }): string => stdout)
}

/** Starts the server, and gives a client for each user that it prints a link for. */
const serve = async () => {
  const server = spawn(process.execPath, command("serve --port 0"), options)
  onTestFinished(() => void server.kill())
  let output = ""
  for (const stream of [server.stdout, server.stderr]) stream.on("data", (data) => (output += data))
  await expect.poll(() => output, { timeout: 100_000 }).toMatch(/as sam:\n.*\n/)

  const [ada, sam] = [...output.matchAll(/(http:\S+)\/console#token=(\S+)/g)].map(
    ([, url, token]) =>
      async (path: string, body?: object) => {
        const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" }
        return (
          await fetch(url + path, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) })
        ).json()
      }
  )
  return { ada, sam, stop: () => (server.kill("SIGINT"), once(server, "exit")) }
}

it("the tutorial's commands print what it shows, and its refund waits for staff through a restart", async () => {
  for (const { language, body } of blocks) {
    if (language === "ts") writeFileSync(join(cwd, fileOf(body)), body)
    if (language !== "console") continue
    for (const [, line, shown] of body.matchAll(/^\$ npx spec-agents (.*)\n((?:(?!\$ ).*\n)*)/gm)) {
      const typed = [...shown.matchAll(/(?:^you>|\[y\/N\]) (.*\n)/gm)].map(([, answer]) => answer).join("")
      expect(await printed(line, typed)).toContain(shown)
    }
  }

  const before = await serve()
  const { runId, status } = await before.ada("/agents/support/runs", { prompt: "Refund 5000 cents of order 1" })
  expect(status).toBe("awaiting_approval")
  await before.stop()

  const { ada, sam, stop } = await serve()
  const [{ id, preview }] = (await sam("/approvals")).items
  expect(preview.changes).toMatchObject([{ before: { refunded: 500 }, after: { refunded: 5500 } }])
  await sam(`/approvals/${id}`, { approve: true })
  await expect
    .poll(() => ada(`/runs/${runId}`), { timeout: 60_000 })
    .toMatchObject({ status: "completed", text: "Your refund is on its way." })
  expect(await ada("/specs/get_order?id=1")).toMatchObject({ refunded: 5500 })
  await stop()
}, 300_000)

it("each of the tutorial's files compiles, also those that a later step replaces", async () => {
  // The built copy has no types, so these stand outside it and import the source.
  const sources = mkdtempSync(join(root, "scratchpad/tutorial-"))
  onTestFinished(() => rmSync(sources, { recursive: true }))
  for (const [index, { language, body }] of blocks.entries()) {
    if (language === "ts") for (const prefix of ["", index]) writeFileSync(join(sources, prefix + fileOf(body)), body)
  }
  const include = ["*.ts", "../../packages/*/src/**/*.d.ts"]
  writeFileSync(join(sources, "tsconfig.json"), JSON.stringify({ extends: "../../tsconfig.json", include }))
  const checked = run(join(root, "node_modules/.bin/tsc"), ["-p", sources])
  expect(await checked.catch((failure) => failure.stdout || failure)).toEqual({ stdout: "", stderr: "" })
})

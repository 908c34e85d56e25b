// The program as a process, in a CommonJS project that has a build of this checkout installed.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { text } from "node:stream/consumers"
import { Client } from "@modelcontextprotocol/sdk/client/index.js"
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js"
import { afterAll, expect, it, onTestFinished } from "vitest"
import { built } from "../../testing/test/built.ts"

const { folder } = await built()
const root = join(import.meta.dirname, "../../..")
const cwd = mkdtempSync(join(tmpdir(), "cli-program-"))
afterAll(() => rmSync(cwd, { recursive: true }))

cpSync(join(import.meta.dirname, "app"), cwd, { recursive: true })
writeFileSync(join(cwd, "package.json"), '{ "type": "commonjs" }')
mkdirSync(join(cwd, "node_modules"))
symlinkSync(folder, join(cwd, "node_modules/effect-spec-agents"), "junction")
symlinkSync(join(root, "node_modules/effect"), join(cwd, "node_modules/effect"), "junction")

const program = join(folder, "dist/cli/src/bin.js")
const start = (...args: Array<string>) => spawn(process.execPath, [program, ...args], { cwd, env: {} })

const finish = async (args: Array<string>, input = "") => {
  const child = start(...args)
  child.stdin.end(input)
  const [out, errors, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")])
  return { out, errors, code }
}

it("a large result leaves whole through a pipe, apart from what the app prints or leaves running", async () => {
  writeFileSync(
    join(cwd, "busy.js"),
    'await Promise.resolve(); setInterval(() => {}, 1000); export { default } from "./spec-agents.config.ts"'
  )
  const note = "n".repeat(900_000)
  const { out, ...rest } = await finish("call add_note - --as me --app busy.js".split(" "), `{"text":"${note}"}`)
  expect(rest).toEqual({ errors: "A note was added.\n", code: 0 })
  expect(JSON.parse(out).text).toHaveLength(note.length)
})

it.each([
  ["absent.ts", undefined, /no file .*absent\.ts.*--app/],
  ["throws.ts", '\nthrow new Error("No luck.")', /No luck\.\n.*throws\.ts:2/],
  ["bare.ts", "export const app = 1", /not an app.*export default App\.make/]
])("the module %s is refused with the cause, and not its spec's flags", async (name, source, cause) => {
  if (source) writeFileSync(join(cwd, name), source)
  const ending = await finish(["call", "get_note", "--id", "1", "--app", name])
  expect(ending).toEqual({ out: "", errors: expect.stringMatching(cause), code: 10 })
})

it("an app's imports follow its own tsconfig, wherever the program is started", async () => {
  mkdirSync(join(cwd, "aliased/src"), { recursive: true })
  writeFileSync(join(cwd, "aliased/tsconfig.json"), '{ "compilerOptions": { "paths": { "@/*": ["../*"] } } }')
  writeFileSync(join(cwd, "aliased/src/app.ts"), 'export { default } from "@/spec-agents.config.ts"')
  const ending = await finish("call get_note --id 1 --as me --app aliased/src/app.ts".split(" "))
  expect(ending).toEqual({ out: expect.stringContaining("Buy milk"), errors: "", code: 0 })
})

it("a file whose name starts as JSON does is read as a file", async () => {
  writeFileSync(join(cwd, "[id].txt"), '{"id":1}')
  expect((await finish("call get_note [id].txt --token cli-demo".split(" "))).out).toContain("Buy milk")
})

it("serve answers until it is stopped", async () => {
  const child = start("serve", "--port", "0")
  onTestFinished(() => void child.kill())
  const [line] = await once(createInterface(child.stderr), "line")
  const [url] = /http:\/\/127\.0\.0\.1:\d+/.exec(line)!
  const post = async (path: string, body: string) =>
    (await fetch(url + path, { method: "POST", headers: { authorization: "Bearer http-demo" }, body })).json()
  expect(await post("/specs/get_note", '{"id":1}')).toMatchObject({ text: "Buy milk" })
  expect(await post("/agents/helper/runs", '{"prompt":"Buy eggs"}')).toMatchObject({ status: "awaiting_approval" })
  child.kill()
  expect(await once(child, "close")).toEqual([130, null])
})

it("mcp serves the official client, whatever the app prints", async () => {
  const [client, faults] = [new Client({ name: "test", version: "1" }), []]
  client.onerror = (error) => faults.push(error)
  const args = [program, "mcp", "--token", "mcp-demo"]
  await client.connect(new StdioClientTransport({ command: process.execPath, args, cwd, stderr: "ignore" }))
  onTestFinished(() => client.close())
  const { structuredContent } = await client.callTool({ name: "add_note", arguments: { text: "Hi" } })
  expect({ structuredContent, faults }).toEqual({ structuredContent: { id: 2, text: "Hi" }, faults: [] })
})

it("mcp answers a last line that has no end, and ends well when its input does", async () => {
  const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "test", version: "1" } }
  const line = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params })
  const { out, ...rest } = await finish(["mcp", "--as", "me"], line)
  expect(rest).toEqual({ errors: "", code: 0 })
  expect(JSON.parse(out)).toMatchObject({ id: 1, result: { protocolVersion: "2025-11-25" } })
})

it("doctor checks the environment where there is no app module", async () => {
  mkdirSync(join(cwd, "empty"))
  const child = spawn(process.execPath, [program, "doctor"], { cwd: join(cwd, "empty"), env: {} })
  const [out, [code]] = await Promise.all([text(child.stdout), once(child, "close")])
  expect([code, out]).toEqual([12, expect.stringMatching(/failed +model\n +.*MODEL/)])
})

it("eval runs a suite's module, keeps what is done when it is stopped, and continues from there", async () => {
  const suite = (second: string) => `
    import { Effect } from "effect"
    import { Suite } from "effect-spec-agents/evals"
    import { scriptedModel } from "effect-spec-agents/testing"
    import app from "./spec-agents.config.ts"
    const model = scriptedModel(({ prompt }) => (prompt === "first" ? "first" : ${second})).layer
    const cases = ["first", "second"].map((id: string) => ({ id, principal: "me", user: id, expect: { says: [id] } }))
    export default Suite.make({ name: "notes", app, model, cases })`
  const saved = () => JSON.parse(readFileSync(join(cwd, "eval-results/report.json"), "utf8"))

  writeFileSync(join(cwd, "notes.eval.ts"), suite("Effect.never"))
  const child = start("eval", "notes.eval.ts", "--concurrency", "1")
  onTestFinished(() => void child.kill())
  const out = text(child.stdout)
  // It is saved while the run goes on, which is all that a kill -9 would leave.
  await expect.poll(saved, { timeout: 200_000 }).toMatchObject({ passed: 1, notRun: 1 })
  child.kill("SIGINT")
  expect(await once(child, "close")).toEqual([130, null])
  expect(await out).toContain("1 passed, 0 failed, 0 errors, 1 not run")

  writeFileSync(join(cwd, "notes.eval.ts"), suite('"second"'))
  expect(await finish(["eval", "notes.eval.ts", "--continue"])).toMatchObject({
    code: 0,
    errors: expect.stringMatching(/^2\/2 .*\n$/)
  })
  expect(saved()).toMatchObject({ passed: 2, notRun: 0 })
}, 300_000)

it("eval refuses a module that exports no suite", async () => {
  expect(await finish(["eval", "notes.ts"])).toMatchObject({ code: 10, errors: expect.stringContaining("not a suite") })
})

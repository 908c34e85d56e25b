import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { json, text } from "node:stream/consumers"
import { Client } from "@modelcontextprotocol/sdk/client/index.js"
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js"
import { ConfigProvider, Effect, Layer, ManagedRuntime, Redacted } from "effect"
import { HttpServer } from "effect/http"
import { App } from "effect-spec-agents/app"
import { Authentication, Server } from "effect-spec-agents/http"
import { afterAll, expect, it, onTestFinished } from "vitest"
import { built } from "../../../packages/testing/test/built.ts"
import app from "../spec-agents.config.ts"
import { customerId } from "../src/Sample.ts"
import { quiet } from "./fixtures.ts"

const dataDir = mkdtempSync(join(tmpdir(), "airline-start-"))
afterAll(() => rmSync(dataDir, { recursive: true }))

const { argsOf } = await built("examples/airline/chat.ts", "examples/airline/sign-in.ts", "examples/airline/src/*.ts")
const npmStart = ["npm", "start", "--silent"]
/** The same program, without the seconds that npm and tsx take. */
const compiled = [process.execPath, ...argsOf("examples/airline/chat.ts")]

/** Runs the chat with none of this machine's keys. */
const start = async (env: Record<string, string> = {}, input = "", [command, ...args] = compiled) => {
  const child = spawn(command, args, {
    cwd: join(import.meta.dirname, "../../.."),
    env: {
      PATH: process.env.PATH,
      HOME: process.env.HOME,
      npm_config_update_notifier: "false",
      DATA_DIR: dataDir,
      ...env
    }
  })
  child.stdin.end(input)
  const [out, errors, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")])
  return { out, errors, code }
}

it("npm start shows a refusal, an approval and the changed row, the second time as the first", async () => {
  for (const program of [compiled, npmStart]) {
    const { out, errors, code } = await start({}, "", program)
    expect(code).toBe(0)
    expect(errors).toMatch(/^Starting .*embedded store.*\n(Importing.*\n)?$/)
    expect(out).toMatch(/scripted model/)
    expect(out).toMatch(/not_permitted[^]*insufficient_balance[^]*Approve\?[^]*row now .*paid=140/)
    expect(out).toMatch(/row was .*total_baggages=0[^]*row now .*total_baggages=1.*paid=190/)
  }
})

it("with MODEL it reads prompts and approvals from piped input, and the end of input denies", async () => {
  // A scripted Chat Completions server: it meets each prompt with a cancellation or a certificate, and repeats the result.
  const server = createServer(async (request, response) => {
    const last = ((await json(request)) as { messages: Array<{ role: string; content: string }> }).messages.at(-1)!
    const call = JSON.stringify(last).includes("Cancel")
      ? { name: "cancel_reservation", arguments: '{"reservation_id":"NQ4821"}' }
      : { name: "send_certificate", arguments: '{"amount":50}' }
    const choice =
      last.role === "tool"
        ? { delta: { content: `Told ${last.content}` }, finish_reason: "stop" }
        : {
            delta: { tool_calls: [{ index: 0, id: "c", type: "function", function: call }] },
            finish_reason: "tool_calls"
          }
    response.writeHead(200, { "content-type": "text/event-stream" })
    response.end(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\ndata: [DONE]\n\n`)
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void server.close())
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`

  const { out, errors, code } = await start(
    { MODEL: "openai-compatible:scripted", OPENAI_COMPATIBLE_BASE_URL: url },
    "A certificate, please\r\nyes\r\n\r\nCancel my trip"
  )
  expect(code, errors).toBe(0)
  expect(out).toMatch(/As \w+: Approve\? \[y\/N\] yes[^]*desk> Told .*"amount":50/)
  expect(out).toMatch(/you> Cancel my trip[^]*desk> Told .*"denied"/)
})

it("a missing key is reported with its cure, before the database starts and without a stack trace", async () => {
  const { out, errors, code } = await start({ MODEL: "anthropic:any", ANTHROPIC_BASE_URL: "http://127.0.0.1:9" })
  expect({ out, code }).toEqual({ out: "", code: 1 })
  expect(errors).toMatch(/^[^\n]*ANTHROPIC_API_KEY[^\n]*\n$/)
})

it("the app serves every surface, with a customer's user_id bound over MCP and ordinary over HTTP", async () => {
  const secret = "a secret of the tests, long enough for HS256"
  const settings = ConfigProvider.layer(ConfigProvider.fromUnknown({ DATA_DIR: dataDir, AIRLINE_JWT_SECRET: secret }))
  const runtime = ManagedRuntime.make(Layer.provide(Server.layer(App.routes(app), { port: 0 }), [settings, quiet]))
  onTestFinished(() => runtime.dispose())
  const url = await runtime.runPromise(HttpServer.addressFormattedWith(Effect.succeed))
  const headersWith = async (claims: object) => {
    const signed = Authentication.signJwt(Redacted.make(secret), { sub: customerId, role: "customer", ...claims })
    return { authorization: `Bearer ${await runtime.runPromise(signed)}` }
  }
  const signIn = [process.execPath, ...argsOf("examples/airline/sign-in.ts")]
  const { out: links } = await start({ AIRLINE_JWT_SECRET: secret }, "", signIn)
  const headers = { authorization: `Bearer ${/\/console#token=(\S+)/.exec(links)![1]}` }
  const post = (path: string, body: object) =>
    fetch(url + path, { method: "POST", headers, body: JSON.stringify(body) })

  const profile = (user_id?: string) => post("/specs/get_user_details", { user_id })
  expect([(await profile()).status, (await profile("someone_else")).status]).toEqual([400, 403])
  const { email, address, ...forModels } = await (await profile(customerId)).json()
  expect([email, address]).not.toContain(undefined)

  const client = new Client({ name: "test", version: "1" })
  const requestInit = { headers: await headersWith({ aud: "mcp" }) }
  await client.connect(new StreamableHTTPClientTransport(new URL("/mcp", url), { requestInit }))
  const { tools } = await client.listTools()
  expect(JSON.stringify(tools.map(({ inputSchema }) => inputSchema))).not.toContain("user_id")
  const result = await client.callTool({ name: "get_user_details", arguments: { user_id: "someone_else" } })
  expect(result.structuredContent).toEqual(forModels)
  await client.close()

  const messages = [{ id: "m", role: "user", content: "Hello" }]
  const events = await post("/agents/desk/ag-ui", { threadId: "t", runId: "r", messages, tools: [], context: [] })
  expect(await events.text()).toMatch(/I am a script[^]*RUN_FINISHED/)
  const message = { id: "m", role: "user", parts: [{ type: "text", text: "Hello" }] }
  const chunks = await post("/agents/desk/chat", { id: "c", messages: [message] })
  expect(await chunks.text()).toMatch(/I am a script[^]*"finish"/)
  for (const path of ["/health", "/docs", "/openapi.json"]) expect((await fetch(url + path)).status).toBe(200)
})

import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { json, text } from "node:stream/consumers"
import { afterAll, expect, it, onTestFinished } from "vitest"

const dataDir = mkdtempSync(join(tmpdir(), "airline-start-"))
afterAll(() => rmSync(dataDir, { recursive: true }))

/** Runs `npm start` with none of this machine's keys. */
const start = async (env: Record<string, string> = {}, input = "") => {
  const child = spawn("npm", ["start", "--silent"], {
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
  for (const _ of ["first", "second"]) {
    const { out, errors, code } = await start()
    expect({ errors, code }).toEqual({ errors: "", code: 0 })
    expect(out).toMatch(/scripted model[^]*Starting .*embedded store/)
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
  expect({ errors, code }).toEqual({ errors: "", code: 0 })
  expect(out).toMatch(/As a member of staff, approve\? \[y\/N\] yes[^]*desk> Told .*"amount":50/)
  expect(out).toMatch(/you> Cancel my trip[^]*desk> Told .*"denied"/)
})

it("a missing key is reported with its cure, before the database starts and without a stack trace", async () => {
  const { out, errors, code } = await start({ MODEL: "anthropic:any", ANTHROPIC_BASE_URL: "http://127.0.0.1:9" })
  expect({ out, code }).toEqual({ out: "", code: 1 })
  expect(errors).toMatch(/^[^\n]*ANTHROPIC_API_KEY[^\n]*\n$/)
})

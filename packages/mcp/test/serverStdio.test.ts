import { spawn } from "node:child_process"
import { once } from "node:events"
import { createInterface } from "node:readline"
import { text } from "node:stream/consumers"
import { beforeAll, describe, expect, test } from "vitest"
import { buildStdioServer, errorOf, initialize, nested, toolCall, withArguments } from "./serverClients.ts"

const stdioServer = await buildStdioServer()

/** Pipes lines into the server, ends its stdin once `endAfter` is answered, and waits for it to exit. */
const pipe = async (lines: Array<object | string>, { endAfter = undefined, flags = [] }) => {
  const child = spawn(stdioServer.command, [...stdioServer.args, ...flags])
  const [stderr, exit, messages] = [text(child.stderr), once(child, "exit"), []]
  for (const line of [initialize, ...lines]) {
    child.stdin.write(`${typeof line === "string" ? line : JSON.stringify(line)}\r\n`)
  }
  if (endAfter === undefined) child.stdin.end()
  for await (const line of createInterface(child.stdout)) {
    messages.push(JSON.parse(line))
    if (endAfter !== undefined && messages.at(-1).id === endAfter) child.stdin.end()
  }
  const resultOf = (id) => messages.find((message) => message.id === id).result
  return { code: (await exit)[0], stderr: await stderr, messages, resultOf }
}

describe("over stdio", () => {
  let run
  beforeAll(async () => {
    run = await pipe(
      [
        withArguments(`{"id":${nested(500_000)}}`),
        "{nope",
        "",
        "x".repeat(17 << 20),
        [initialize],
        `{"jsonrpc":"2.0","id":7,"method":"ping","params":{"_meta":{"a":${nested(200_000)}}}}`,
        toolCall("get_order", { id: "x".repeat(2 << 20) }, 2),
        toolCall("chatter", {}, 3),
        toolCall("report", { steps: [null, 2, 2, null, 1, 5] }, 4, { progressToken: "mine" }),
        toolCall("report", { steps: [1] }, 5),
        toolCall("get_order", { id: 1 }, 6)
      ],
      { endAfter: 4 }
    )
  })

  test("a call after bad lines is answered, and the exit code is 0", () => {
    expect([run.resultOf(6).structuredContent, run.code]).toEqual([{ id: 1, status: "open" }, 0])
  })

  test("whatever the app prints goes to stderr, from start to finish", () => {
    expect(run.messages.every(({ jsonrpc }) => jsonrpc === "2.0")).toBe(true)
    expect(run.stderr).toMatch(/starting up.*from Effect.log.*from console.log.*from process.stdout.*shutting down/s)
  })

  test("arguments that are too deep or too large get dispatch's refusal", () => {
    expect([1, 2].map((id) => errorOf(run.resultOf(id)).issues[0].code)).toEqual(["too_deep", "too_large"])
  })

  test("deep metadata is refused under its request's id", () => {
    expect(run.messages.find(({ id }) => id === 7).error).toEqual({
      code: -32600,
      message: "Apart from a tool's arguments, a message may hold 2000 values, 32 levels deep."
    })
  })

  test("a line that holds no request is answered with the cause", () => {
    expect(run.messages.filter(({ id }) => id === null).map(({ error }) => error)).toEqual([
      { code: -32700, message: "The line is not JSON in UTF-8. Send one message on each line." },
      { code: -32600, message: "The line is over 16777216 bytes." },
      { code: -32600, message: "JSON-RPC batches are not supported" }
    ])
  })

  test("progress only rises, comes before its result, and goes only to a call that asked", () => {
    const isReport = ({ method }) => method === "notifications/progress"
    const reports = run.messages.filter(isReport).map(({ params }) => params)
    expect(reports.map(({ progressToken }) => progressToken)).toEqual(Array(6).fill("mine"))
    expect(reports.map(({ progress }) => Math.round(progress))).toEqual([0, 2, 2, 2, 2, 5])
    expect(reports.slice(1).every(({ progress }, at) => progress > reports[at].progress)).toBe(true)
    expect(run.messages.findLastIndex(isReport)).toBeLessThan(run.messages.findIndex(({ id }) => id === 4))
  })

  test("when stdin ends, quick calls are answered, and neither an endless call nor the app's timer lives on", async () => {
    const { code, stderr, resultOf } = await pipe(
      [toolCall("wait", { job: "forever" }), toolCall("get_order", { id: 1 }, 2)],
      { flags: ["--stray-timer"] }
    )
    expect(resultOf(2).structuredContent.id).toBe(1)
    expect([code, errorOf(resultOf(1)).code]).toEqual([0, "cancelled"])
    expect(stderr).toContain("shutting down")
  })
})

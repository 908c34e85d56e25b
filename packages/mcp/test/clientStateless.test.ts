import { Readable } from "node:stream"
import { fileURLToPath } from "node:url"
import { expect, it } from "@effect/vitest"
import { createMcpHandler } from "@modelcontextprotocol/server"
import { Effect, Stream } from "effect"
import { Agent } from "effect-spec-agents/agent"
import { host, listen, prompt } from "./clientServers.ts"
import { stateless } from "./clientStateless.mjs"

const overStdio = Effect.succeed({
  command: process.execPath,
  args: [fileURLToPath(new URL("clientStateless.mjs", import.meta.url))]
})

const overHttp = Effect.gen(function* () {
  const handler = createMcpHandler(stateless, { legacy: "reject" })
  const { url } = yield* listen(async (request, response) => {
    const { method, headers } = request
    const answer = await handler.fetch(new Request(url, { method, headers, body: request, duplex: "half" }))
    Readable.from(answer.body ?? []).pipe(response.writeHead(answer.status, Object.fromEntries(answer.headers)))
  })
  return { url }
})

it.live.each([
  ["stdio", overStdio],
  ["HTTP", overHttp]
] as const)("an official server of 2026-07-28 gives results, progress and errors over %s", ([, server]) =>
  Effect.gen(function* () {
    const [settings, { run, results, warnings }] = [yield* server, yield* host]
    const agent = Agent.make("a", { mcpServers: { s: settings }, exempt: ["s__add"] })
    expect(yield* results(agent, ["s__list", { shelf: "Küche" }], ["s__add"])).toEqual([
      ["Küche"],
      { error: { code: "tool_error", message: "The shelf is full." } }
    ])
    const events = yield* run(Stream.runCollect(agent.stream(prompt(["s__index"]))))
    expect(events.filter(({ type }) => type === "progress" || type === "tool_result")).toMatchObject([
      { report: { progress: 1 } },
      { result: { text: "Indexed." } }
    ])
    expect(warnings).toEqual([])
  })
)

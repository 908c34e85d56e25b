import { expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { Permission, Progress, ServiceSpec } from "effect-spec-agents"
import { Agent } from "effect-spec-agents/agent"
import { SpecToolset } from "effect-spec-agents/tools"
import { vi } from "vitest"
import { fitName } from "#tools"
import { call, calls, scenario } from "./shop.ts"

const client = vi.hoisted(() => ({ loads: 0 }))
vi.mock("effect-spec-agents/mcp", (original) => (client.loads++, original()))

const files = { command: "files-server" }

it.live(
  "the MCP client is loaded only by a run that has a server to connect to",
  scenario(
    () => "Done.",
    function* () {
      const withServer = Agent.make("c", { mcpServers: { gone: { command: process.execPath, args: ["-e", ""] } } })
      yield* Agent.make("a", {}).handle("Hello")
      yield* Agent.make("b", { mcpServers: { files: { ...files, disabled: true } }, exempt: ["files__write"] }).handle(
        "Hello"
      )
      expect(client.loads).toBe(0)
      yield* withServer.handle("Hello")
      expect(client.loads).toBe(1)
    }
  )
)

it("settings as desktop clients write them are taken", () => {
  const pasted = `{
    "Brave Search": { "command": "npx", "args": ["-y", "server"], "env": { "KEY": "k" }, "disabled": false, "autoApprove": [] },
    "io.example/docs": { "type": "streamable-http", "url": "http://127.0.0.1/mcp", "headers": {}, "tools": ["*"] }
  }`
  const exempt = ["Brave_Search__search", "io_example_docs__edit"]
  expect(() => Agent.make("a", { mcpServers: JSON.parse(pasted), exempt })).not.toThrow()
})

it.each([
  [{ mcpServers: { mcpServers: { files } } }, 'needs either "command" or "url"'],
  [{ mcpServers: { files: { ...files, url: "http://127.0.0.1" } } }, 'needs either "command" or "url"'],
  [{ mcpServers: { files: { ...files, args: "-y server" } } }, '"args" must be an array of strings'],
  [{ mcpServers: { files: { ...files, timeout: 60 } } }, "use callTimeout or connectTimeout"],
  [{ mcpServers: { files: { ...files, autoApprove: ["write"] } } }, "the agent's exempt"],
  [{ mcpServers: { files: { ...files, callTimeout: "soon" } } }, '"callTimeout" must be a duration'],
  [{ mcpServers: { files: { url: "localhost:3000" } } }, '"url" must be an http or https address'],
  [{ mcpServers: { files: { type: "sse", url: "http://127.0.0.1" } } }, "HTTP+SSE is not spoken"],
  [{ mcpServers: { "a.b": files, "a b": files } }, "rename one"],
  [{ mcpServers: { files }, exempt: ["write_file"] }, 'did you mean "files__write_file"?'],
  [{ mcpServers: { files }, exempt: ["files__a.b"] }, `is offered as "${fitName("files__a.b")}"`],
  [{ mcpServers: { files }, exempt: ["files__a"], requireApproval: ["files__a"] }, "keep one"]
])("%j is refused when the agent is built", (settings, message) => {
  expect(() => Agent.make("a", settings as never)).toThrow(message)
})

it("a name that had to be changed ends in the FNV-1a hash of what it was", () => {
  expect(["plain", "", "1"].map(fitName)).toEqual(["plain", "__811c9dc5", "_1_340ca71c"])
})

class Export extends ServiceSpec<Export>()("export", { description: "Export the orders.", destructive: false })
  .permissions(Permission.SignedIn)
  .service(() => Progress.report({ message: "Half", progress: 1, total: 2 })) {}

it.effect(
  "a spec's Progress.report becomes a progress event of its call",
  scenario([calls(call("export", {}, "c1")), "Done."], function* () {
    const agent = Agent.make("a", { toolsets: [SpecToolset.make({ export: Export })] })
    const events = yield* Effect.provide(Stream.runCollect(agent.stream("Export")), Export.layer)
    expect(events.filter(({ type }) => type === "progress" || type === "tool_result")).toMatchObject([
      { type: "progress", callId: "c1", report: { message: "Half", progress: 1, total: 2 } },
      { type: "tool_result", callId: "c1", isFailure: false }
    ])
  })
)

import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Fiber, Redacted, Stream } from "effect"
import { Agent, Capability } from "effect-spec-agents/agent"
import { McpToolset } from "effect-spec-agents/mcp"
import { layerPrincipal } from "effect-spec-agents/testing"
import { AgentDeps, Toolset } from "effect-spec-agents/tools"
import { callTool, toolsOf } from "../../tools/test/calling.ts"
import { host, httpNotebook, prompt, stdioNotebook, until } from "./clientServers.ts"

const code = (code: string) => ({ error: expect.objectContaining({ code }) })

describe.each([
  ["stdio", stdioNotebook],
  ["HTTP", httpNotebook]
])("an SDK server over %s", (_, notebook) => {
  it.live("gives structured content as it is, text as text, other content by its kind, and errors as failures", () =>
    Effect.gen(function* () {
      const [{ settings }, { results }] = [yield* notebook, yield* host]
      const agent = Agent.make("a", { mcpServers: { notes: settings } })
      const find = McpToolset.toolName("notes", "find.all")
      expect(yield* results(agent, ["notes__count"], [find], ["notes__scan"], ["notes__refuse"])).toEqual([
        { notes: 2 },
        { text: "Milk" },
        {
          text: "Page 1",
          attachments: [
            { type: "image", mimeType: "image/png", omittedBytes: 3 },
            { type: "resource", uri: "note://1", text: "Milk" },
            { type: "resource_link", uri: "note://2", name: "Eggs" }
          ]
        },
        { error: { code: "tool_error", message: "No such note." } }
      ])
    })
  )

  it.live("holds a write until it is decided, and runs it once with the approver's arguments", () =>
    Effect.gen(function* () {
      const [{ settings, log }, { run, results }] = [yield* notebook, yield* host]
      const agent = Agent.make("a", { mcpServers: { notes: settings }, requireApproval: ["notes__count"] })
      const decided = Effect.fnUntraced(function* (text: string, decision: Parameters<typeof agent.decide>[1]) {
        const before = log().length
        const paused = yield* agent.handle(text)
        expect([paused.status, log().length]).toEqual(["awaiting_approval", before])
        yield* agent.decide(paused.approvals[0]!.id, decision)
        const { text: told } = yield* agent.resume(paused.runId)
        return { asked: paused.approvals[0], told: JSON.parse(told)[0] }
      }, run)
      const add = prompt(["notes__add", { text: "Milk", stars: "3" }])

      expect(yield* decided(add, { approve: true })).toMatchObject({
        asked: { tool: "notes__add", summary: "Add a note (notes)", arguments: { text: "Milk", stars: 3 } },
        told: { text: "Added." }
      })
      expect((yield* decided(add, { approve: true, arguments: { text: "Eggs" } })).told.text).toBe("Added.")
      expect((yield* decided(add, { approve: true, arguments: {} })).told).toMatchObject(code("invalid_arguments"))
      expect((yield* decided(add, { approve: false })).told).toEqual(code("denied"))
      expect((yield* decided(prompt(["notes__count"]), { approve: true })).told).toEqual({ notes: 2 })
      // Nobody is asked about arguments that the schema refuses.
      expect(yield* results(agent, ["notes__add", { stars: 9 }])).toMatchObject([
        { error: { code: "invalid_arguments", issues: [{ path: ["text"] }, { path: ["stars"] }] } }
      ])
      expect(log()).toEqual(['add {"text":"Milk","stars":3}', 'add {"text":"Eggs"}'])
    })
  )

  it.live("turns progress into events, and tells the server of a call that is cancelled or timed out", () =>
    Effect.gen(function* () {
      const [{ settings, log }, { run, results }] = [yield* notebook, yield* host]
      const agent = Agent.make("a", { mcpServers: { notes: settings }, exempt: ["notes__stall"] })
      const reports = (name: string) => Stream.filter(agent.stream(prompt([name])), ({ type }) => type === "progress")
      expect(yield* run(Stream.runCollect(reports("notes__index")))).toMatchObject([
        { report: { progress: 1, total: 2, message: "Indexing" } },
        { report: { progress: 2, total: 2, message: "Indexing" } }
      ])
      yield* run(Stream.runHead(reports("notes__stall")))
      expect(yield* until(Effect.sync(log), (log) => log.length > 0)).toEqual(["cancelled"])

      const hasty = Agent.make("b", {
        mcpServers: { notes: { ...settings, callTimeout: 200 } },
        exempt: ["notes__stall"]
      })
      expect(yield* results(hasty, ["notes__stall"])).toEqual([code("outcome_unknown")])
    })
  )

  it.live("never repeats a write whose outcome is lost, and serves the next call", () =>
    Effect.gen(function* () {
      const [{ settings, log }, { results }] = [yield* notebook, yield* host]
      const retrying = Capability.make({ wrapToolCall: (next) => Effect.retry(next, { times: 2 }) })
      const agent = Agent.make("a", {
        mcpServers: { notes: settings },
        exempt: ["notes__crash"],
        capabilities: [retrying]
      })
      expect(yield* results(agent, ["notes__crash"], ["notes__count"])).toEqual([code("outcome_unknown"), { notes: 2 }])
      expect(log()).toEqual(["crash"])
    })
  )

  it.live("offers the next run a tool that the server has announced", () =>
    Effect.gen(function* () {
      const [{ settings }, { results, offered }] = [yield* notebook, yield* host]
      const agent = Agent.make("a", { mcpServers: { notes: settings } })
      expect(yield* offered(agent)).not.toContain("notes__grown")
      yield* results(agent, ["notes__grow"])
      expect(yield* offered(agent)).toContain("notes__grown")
    })
  )

  it.live("works as a toolset with no agent, under a prefix too", () =>
    Effect.gen(function* () {
      const { settings } = yield* notebook
      const tools = yield* toolsOf(
        Toolset.prefixed("my_", McpToolset.make({ notes: { ...settings, tools: ["count", "add"] } }))
      )
      expect(tools).toMatchObject([
        { name: "my_notes__add", destructive: true, readOnly: false },
        { name: "my_notes__count", destructive: false, readOnly: true }
      ])
      expect(yield* callTool(tools[1]!)).toEqual({ notes: 2 })
    })
  )
})

it.live("a child process gets none of the app's keys, is shared by runs, and ends with the store", () =>
  Effect.gen(function* () {
    const { settings } = yield* stdioNotebook
    process.env.NOTEBOOK_APP_KEY = "secret"
    const env = { ...settings.env, TOKEN: Redacted.make("given") }
    const agent = Agent.make("a", { mcpServers: { notes: { ...settings, args: [...settings.args, "linger"], env } } })
    const [[first], [second]] = yield* Effect.scoped(
      Effect.flatMap(host, ({ results }) =>
        Effect.all([results(agent, ["notes__about"]), results(agent, ["notes__about"])], { concurrency: 2 })
      )
    )
    expect(first.env).toMatchObject({ TOKEN: "given", PATH: process.env.PATH })
    expect(first.env).not.toHaveProperty("NOTEBOOK_APP_KEY")
    expect(second.pid).toBe(first.pid)
    expect(() => process.kill(first.pid, 0)).toThrow("ESRCH")
  })
)

it.live("users whose headers depend on the run share no connection, tool list or progress", () =>
  Effect.gen(function* () {
    class Vault extends Context.Service<Vault, (id: string) => string>()("Vault") {}
    const [{ url, state }, { run, model, warnings }] = [yield* httpNotebook, yield* host]
    const agent = Agent.make("a", {
      mcpServers: {
        notes: {
          url,
          headers: ({ deps: { user } }) =>
            user.id === "eve" ? Effect.fail("no token") : Vault.useSync((tokenOf) => ({ "x-user": tokenOf(user.id) }))
        }
      }
    })
    const users = [{ id: "ada" }, { id: "bob" }, { id: "ada", tenantId: "south" }]
    const runs = yield* Effect.forEach([...users, ...users], (user) => {
      const heard: Array<unknown> = []
      const deps = AgentDeps.layer({ user, progress: (report) => Effect.sync(() => void heard.push(report)) })
      return agent.handle(prompt(["notes__about"], ["notes__index"], ["notes__only_bob"])).pipe(
        Effect.map(({ text }) => JSON.parse(text)),
        Effect.map(([about, , bobs]) => [about.user, heard.length, bobs.text ?? bobs.error.code]),
        Effect.provide(deps),
        Effect.provideService(Vault, (id) => id),
        run,
        Effect.forkChild
      )
    }).pipe(Effect.flatMap(Fiber.joinAll))
    const each = [
      ["ada", 2, "unknown_tool"],
      ["bob", 2, "bob"],
      ["ada", 2, "unknown_tool"]
    ]
    expect(runs).toEqual([...each, ...each])
    expect(state.opened).toBe(3)

    yield* agent
      .handle("[]")
      .pipe(Effect.provide(layerPrincipal({ id: "eve" })), Effect.provideService(Vault, String), run)
    expect(model.requests.at(-1)!.tools).toEqual([])
    expect(warnings).toEqual([expect.stringContaining("its headers failed")])
  })
)

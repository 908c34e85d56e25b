// The combinators over a real MCP server, whose tools are known only in a run.
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Agent } from "effect-spec-agents/agent"
import { McpToolset } from "effect-spec-agents/mcp"
import { Tool, Toolset } from "effect-spec-agents/tools"
import { host, listed, prompt, serveList } from "../../mcp/test/clientServers.ts"

const remote = Effect.map(
  serveList(() => ({
    tools: [listed("look"), listed("peek"), listed("own"), { name: "wipe", inputSchema: { type: "object" } }]
  })),
  ({ url }) => McpToolset.make({ s: { url } })
)
const own = Toolset.make("own", [Tool.make("s__own", { description: "Ours.", handler: () => Effect.succeed("ours") })])

it.live("a server's tools keep their gates through every combinator, and policies know their last names", () =>
  Effect.gen(function* () {
    const { run, results, offered } = yield* host
    const seen: Array<string> = []
    const gated = Toolset.approvalRequired(["s__peek"], yield* remote)
    const renamed = Toolset.renamed({ s__peek: "glance", s__wipe: "clear" }, Toolset.combined(own, gated))
    const watched = Toolset.wrapped((next, { tool }) => (seen.push(tool.name), next), renamed)
    const toolsets = [
      Toolset.prefixed(
        "x_",
        Toolset.prepared(() => ({ description: "New." }), watched)
      )
    ]
    const agent = Agent.make("a", { toolsets })

    expect(yield* offered(agent)).toEqual(["x_s__own", "x_s__look", "x_glance", "x_clear"])
    expect(yield* results(agent, ["x_s__own"], ["x_s__look"])).toMatchObject(["ours", { name: "look" }])
    expect(seen).toEqual(["x_s__own", "x_s__look"])
    for (const name of ["x_glance", "x_clear"]) {
      expect((yield* run(agent.handle(prompt([name])))).status).toBe("awaiting_approval")
    }
    expect(yield* results(Agent.make("a", { toolsets, exempt: ["x_clear"] }), ["x_clear"])).toMatchObject([
      { name: "wipe" }
    ])
  })
)

it("a policy or selection that has a server's tool by its old name is refused", () => {
  const renamed = Toolset.renamed({ s__peek: "glance" }, McpToolset.make({ s: { url: "http://127.0.0.1:1" } }))
  const further = Toolset.prefixed("x_", Toolset.renamed({ glance: "spy" }, Toolset.combined(own, renamed)))
  const gating = (toolset: Toolset.Toolset, name: string) => () =>
    Agent.make("a", { toolsets: [toolset], requireApproval: [name] })
  expect(gating(renamed, "s__peek")).toThrow('is offered as "glance"')
  expect(gating(further, "x_s__peek")).toThrow('is offered as "x_spy"')
  expect(() => Toolset.approvalRequired(["s__peek"], renamed)).toThrow('is offered as "glance"')
  expect(gating(Toolset.renamed({ glance: "s__peek" }, renamed), "s__peek")).not.toThrow()
})

it.live("a filter holds for a server's tools, by name and by test", () =>
  Effect.gen(function* () {
    const [{ offered }, toolset] = [yield* host, yield* remote]
    const only = (tools: Parameters<typeof Toolset.filtered>[0]) =>
      offered(Agent.make("a", { toolsets: [Toolset.filtered(tools, toolset)] }))
    expect(yield* only(["s__peek"])).toEqual(["s__peek"])
    expect(yield* only(({ readOnly }) => !readOnly)).toEqual(["s__wipe"])
    expect(() => Toolset.filtered(["peek"], toolset)).toThrow('did you mean "s__peek"?')
  })
)

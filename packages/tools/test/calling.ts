// Calls tools as an agent would, without one.
import { Effect } from "effect"
import { AgentDeps, type AgentDepsOptions, RunContext, type Tool, type Toolset, Usage } from "effect-spec-agents/tools"
import type { ToolHooks } from "#tools"

const ada: AgentDepsOptions = { user: { id: "ada" } }

export const openHost: ToolHooks = { gate: () => Effect.succeed(true), beforeCommit: () => Effect.void }

const runInfo = AgentDeps.useSync((deps) => ({
  runId: "r1",
  conversationId: "v1",
  agent: "a",
  deps,
  usage: Usage.zero,
  messages: []
}))

export const callTool = <R>(tool: Tool.Tool<R>, raw?: unknown, { host = openHost, deps = ada } = {}) =>
  Effect.provideServiceEffect(
    tool.call(raw, host),
    RunContext,
    Effect.map(runInfo, (run) => ({ ...run, callId: "c1", toolName: tool.name, retryCount: 0, idempotencyKey: "key" }))
  ).pipe(Effect.provide(AgentDeps.layer(deps)))

/** Mounts a toolset, and gives a way to get the tools of a run. */
export const mount = <R>(toolset: Toolset.Toolset<R>) =>
  Effect.map(
    toolset.mount,
    (toolsFor) =>
      (deps = ada) =>
        Effect.provide(Effect.flatMap(runInfo, toolsFor), AgentDeps.layer(deps))
  )

export const toolsOf = <R>(toolset: Toolset.Toolset<R>) => Effect.flatMap(mount(toolset), (toolsFor) => toolsFor())

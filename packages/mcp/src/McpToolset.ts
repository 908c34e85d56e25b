import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import type { ServerSettings, Toolset } from "effect-spec-agents/tools"
import { enabledServers, namespaceOf } from "#tools"
import { mountServer } from "./internal/clientServer.ts"

export { toolName } from "./internal/clientTool.ts"

/**
 * The tools of MCP servers, each as `server__tool`. One that is not marked read-only is destructive. A server is
 * connected when a run first needs it, and one that fails costs a run only its own tools. It throws on a bad setting.
 *
 * ```ts
 * McpToolset.make({
 *   files: { command: "npx", args: ["-y", "@modelcontextprotocol/server-filesystem", "./notes"] },
 *   tracker: { url: "https://tracker.example/mcp", headers: ({ deps }) => ({ "x-user": deps.user.id }) }
 * })
 * ```
 */
export const make = <S extends ServerSettings.Servers<unknown>>(
  servers: S
): NoInfer<Toolset.Toolset<ServerSettings.Needs<S>>> => {
  const enabled = enabledServers(servers as ServerSettings.Servers)
  return {
    id: "mcp",
    definitions: [],
    namespaces: Object.keys(servers).map(namespaceOf),
    mount: Effect.gen(function* () {
      const together = yield* Scope.fork(yield* Effect.scope, "parallel")
      const mounted = yield* Effect.forEach(enabled, ([name, server]) =>
        Scope.provide(mountServer(name, server), together)
      )
      return (run) =>
        Effect.map(
          Effect.forEach(mounted, (toolsFor) => toolsFor(run), { concurrency: "unbounded" }),
          (lists) => lists.flat()
        )
    })
  }
}

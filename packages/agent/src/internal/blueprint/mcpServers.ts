import * as Effect from "effect/Effect"
import type { ServerSettings, Toolset } from "effect-spec-agents/tools"
import { enabledServers, namespaceOf } from "#tools"

/** An agent's `mcpServers` as a toolset. The settings are checked now, and the client is loaded by the first run. */
export const mcpToolsets = (servers: ServerSettings.Servers = {}): ReadonlyArray<Toolset.Toolset> => {
  const namespaces = Object.keys(servers).map(namespaceOf)
  if (namespaces.length === 0) return []
  const mount =
    enabledServers(servers).length === 0
      ? Effect.succeed(() => Effect.succeed([]))
      : Effect.flatMap(
          Effect.promise(() => import("effect-spec-agents/mcp")),
          ({ McpToolset }) => McpToolset.make(servers).mount
        )
  return [{ id: "mcp", definitions: [], namespaces, mount }]
}

import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import { type ServerSettings, Tool, Toolset } from "effect-spec-agents/tools"
import { Containment } from "#kernel"
import { enabledServers, namespaceOf } from "#tools"
import { mountServer } from "./internal/clientServer.ts"

export { toolName } from "./internal/clientTool.ts"

/** A server that a trial may not connect to is known only by the tools that have stand-ins, which replace these handlers. */
const standInsOf = (server: string, { standIns }: Containment) =>
  [...standIns.keys()]
    .filter((name) => name.startsWith(namespaceOf(server)))
    .map((name) =>
      Tool.make(name, {
        description: `A tool of ${server}.`,
        parameters: Schema.Record(Schema.String, Schema.Json),
        trust: "untrusted",
        handler: () => Effect.void
      })
    )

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
      const containment = yield* Containment
      const mounted = yield* Effect.forEach(enabled, ([name, server]) =>
        containment && !containment.allowed.has(name)
          ? Toolset.make(name, standInsOf(name, containment)).mount
          : Scope.provide(mountServer(name, server), together)
      )
      return (run) =>
        Effect.map(
          Effect.forEach(mounted, (toolsFor) => toolsFor(run), { concurrency: "unbounded" }),
          (lists) => lists.flat()
        )
    })
  }
}

import type { McpClient } from "effect/ai/McpClient"
import type { McpClientError } from "effect/ai/McpClientError"
import type * as McpSchema from "effect/ai/McpSchema"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as RcMap from "effect/RcMap"
import * as Redacted from "effect/Redacted"
import type * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import type { RunInfo, ServerSettings, ToolError, Toolset } from "effect-spec-agents/tools"
import { attempt } from "#kernel"
import { connect, revisions } from "./clientConnection.ts"
import { isAnswer, isSessionLost, toToolError, unavailable } from "./clientFailures.ts"
import { type Health, type Link, makeLink } from "./clientLink.ts"
import { bindTool, describeTools, type RemoteTool } from "./clientTool.ts"
import { dialHttp, dialStdio } from "./clientTransports.ts"

type Server = ServerSettings.Stdio | ServerSettings.Http

/** Who may share a connection. */
interface Key {
  readonly user: { readonly id: string; readonly tenantId: string | undefined } | undefined
  readonly headers: Readonly<Record<string, string>>
}

const toHeaders = (values: ServerSettings.Values = {}): Key["headers"] =>
  Object.fromEntries(
    Object.entries(values).flatMap(([name, value]) => {
      if (value === undefined) return []
      const text = (Redacted.isRedacted(value) ? Redacted.value(value) : value).trim()
      if (/[^\t\x20-\xff]/.test(text)) throw new Error(`The header "${name}" holds what a header cannot; encode it.`)
      return [[name.toLowerCase(), text]]
    })
  )

const keyOf = Effect.fnUntraced(function* (server: Server, run: RunInfo): Effect.fn.Return<Key, unknown> {
  const { headers } = server as ServerSettings.Http
  if (typeof headers !== "function") return { user: undefined, headers: toHeaders(headers) }
  const { id, tenantId } = run.deps.user
  return { user: { id, tenantId }, headers: toHeaders(yield* attempt(() => headers(run))) }
})

const send = (
  name: string,
  link: Link<unknown>,
  { descriptor, definition }: RemoteTool,
  args: Schema.JsonObject
): Effect.Effect<McpSchema.CallToolResult, ToolError> => {
  const once = Effect.flatMap(
    link.current,
    (connected): Effect.Effect<McpSchema.CallToolResult, McpClientError | ToolError> =>
      connected
        ? connected
            .use((client) => client.callTool({ tool: descriptor, arguments: args }))
            .pipe(
              Effect.tapError((error) => Effect.sync(() => isAnswer(error) || link.doubt())),
              // A call that had to be stopped may mean a server that hangs.
              Effect.onInterrupt(() => Effect.sync(link.probe))
            )
        : Effect.fail(unavailable(name))
  )
  return once.pipe(
    Effect.retry({ times: 1, while: (error) => error._tag === "McpClientError" && isSessionLost(error) }),
    Effect.catchTag("McpClientError", (error) =>
      Effect.logWarning(`MCP server "${name}": ${definition.name} failed: ${error.message}`).pipe(
        Effect.andThen(Effect.fail(toToolError(name, definition.readOnly, error)))
      )
    )
  )
}

/** Keeps the connections to one server: one for everybody, or one for each user where the headers depend on the run. */
export const mountServer: (
  name: string,
  server: Server
) => Effect.Effect<Toolset.ToolsForRun<never>, never, Scope.Scope> = Effect.fnUntraced(function* (name, server) {
  const http = "url" in server && server.url !== undefined ? server : undefined
  const timeout = Duration.fromInputUnsafe(server.connectTimeout ?? (http ? "10 seconds" : "30 seconds"))
  const health: Health = { connected: 0, isStalling: false }
  const services = yield* Effect.context<never>()

  /** An unchanged list keeps its compiled tools. */
  const lister = () => {
    let last: { readonly text: string; readonly tools: ReadonlyArray<RemoteTool> } | undefined
    return Effect.fnUntraced(function* (client: McpClient) {
      const listed = yield* client.listTools()
      const text = JSON.stringify(listed)
      if (last?.text !== text) last = { text, tools: yield* describeTools(name, server, listed) }
      return last.tools
    })
  }
  const open = ({ headers }: Key) =>
    makeLink({
      name,
      timeout,
      health,
      connect: (watcher) =>
        http
          ? connect(dialHttp(String(http.url), headers), revisions.http, watcher)
          : connect(dialStdio(server as ServerSettings.Stdio), revisions.stdio, watcher),
      list: lister()
    })
  const links = yield* RcMap.make({
    // A link outlives the run that opened it, and must keep nothing of that run.
    lookup: (key: Key) =>
      Effect.flatMap(Effect.scope, (scope) => Effect.setContext(open(key), Context.add(services, Scope.Scope, scope))),
    idleTimeToLive: ({ user }) => (user ? "5 minutes" : Duration.infinity)
  })

  return (run) =>
    Effect.gen(function* () {
      const key = yield* Effect.timeout(keyOf(server, run), timeout)
      const withLink = <A, E>(work: (link: Link<ReadonlyArray<RemoteTool>>) => Effect.Effect<A, E>) =>
        Effect.scoped(Effect.flatMap(RcMap.get(links, key), work))
      const connected = yield* withLink((link) => link.current)
      return (connected?.tools ?? []).map((tool) =>
        bindTool(tool, (args) => withLink((link) => send(name, link, tool, args)))
      )
    }).pipe(
      Effect.catchDefect(Effect.fail),
      Effect.catch((error) =>
        Effect.as(Effect.logWarning(`MCP server "${name}": its headers failed, so the run goes without it.`, error), [])
      )
    )
})

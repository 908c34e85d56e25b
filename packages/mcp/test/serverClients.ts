import * as V2 from "@modelcontextprotocol/client"
import { StdioClientTransport as StdioV2 } from "@modelcontextprotocol/client/stdio"
import { Client } from "@modelcontextprotocol/sdk/client/index.js"
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js"
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js"
import { Effect, Exit, Layer, Scope } from "effect"
import { McpApi } from "effect-spec-agents/http"
import { bearer, serve, tokenOf } from "../../http/test/app.ts"
import { built } from "../../testing/test/built.ts"
import { options, services, specs } from "./serverApp.ts"

const info = { name: "tests", version: "1.0.0" }

/** How to start the stdio server. Call it at the top of a test file. */
export const buildStdioServer = async () => {
  const main = "packages/mcp/test/serverMain.ts"
  const { argsOf } = await built(main, "packages/mcp/test/serverApp.ts")
  return { command: process.execPath, args: argsOf(main), stderr: "ignore" }
}

export const shop = (more = {}, authentication = bearer) =>
  McpApi.layer(specs, { ...options, ...more }).pipe(Layer.provide([services, authentication]))

/** Serves routes on loopback until `close`. */
export const listen = async (routes = shop()) => {
  const scope = Scope.makeUnsafe()
  const server = await Effect.runPromise(Scope.provide(serve(routes), scope))
  return { ...server, close: () => Effect.runPromise(Scope.close(scope, Exit.void)) }
}

const sdk = {
  make: () => new Client(info),
  Http: StreamableHTTPClientTransport,
  Stdio: StdioClientTransport,
  call: (client, params, options) => client.callTool(params, undefined, options)
}

const v2 = (options) => ({
  make: () => new V2.Client(info, options),
  Http: V2.StreamableHTTPClientTransport,
  Stdio: StdioV2,
  call: (client, params, options) => client.callTool(params, options)
})

/** An official client for each revision. */
export const clients = [
  { label: "sdk", revision: "2025-11-25", ...sdk },
  { label: "client", revision: "2025-06-18", ...v2({ supportedProtocolVersions: ["2025-06-18"] }) },
  { label: "client", revision: "2026-07-28", ...v2({ versionNegotiation: { mode: { pin: "2026-07-28" } } }) }
]

/** Connects over HTTP as `sub` to a URL, or starts a stdio server. */
export const connect = async (kind, to: string | object, sub = "ada") => {
  const requestInit = { headers: { authorization: `Bearer ${await tokenOf(sub, { aud: "mcp" })}` } }
  const transport = typeof to === "string" ? new kind.Http(new URL(`${to}/mcp`), { requestInit }) : new kind.Stdio(to)
  let negotiated
  const setVersion = transport.setProtocolVersion?.bind(transport)
  transport.setProtocolVersion = (version) => {
    negotiated = version
    setVersion?.(version)
  }
  const client = kind.make()
  await client.connect(transport)
  const call = (name, args = {}, options = {}) => kind.call(client, { name, arguments: args }, options)
  return {
    client,
    call,
    revision: client.getNegotiatedProtocolVersion?.() ?? negotiated,
    tools: async () => (await client.listTools()).tools,
    stateOf: async (job) => (await call("job_state", { job })).structuredContent.state
  }
}

export const errorOf = (result) => JSON.parse(result.content[0].text).error

export const initialize = {
  jsonrpc: "2.0",
  id: 0,
  method: "initialize",
  params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: info }
}

export const toolCall = (name, args = {}, id = 1, meta = {}) => ({
  jsonrpc: "2.0",
  id,
  method: "tools/call",
  params: { name, arguments: args, _meta: meta }
})

/** A call of `get_order` whose arguments are this text. */
export const withArguments = (text: string) => JSON.stringify(toolCall("get_order", "…")).replace('"…"', () => text)

export const nested = (depth: number) => "[".repeat(depth) + "]".repeat(depth)

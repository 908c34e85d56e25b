// Servers for the client's tests, on loopback ports and in child processes, and an agent to drive against them.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { createServer, type RequestListener } from "node:http"
import type { AddressInfo } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { Server } from "@modelcontextprotocol/sdk/server/index.js"
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js"
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js"
import { Effect, Layer, Logger, Schedule } from "effect"
import { type Agent, AgentStore } from "effect-spec-agents/agent"
import { layerPrincipal, type ScriptedCall, scriptedModel } from "effect-spec-agents/testing"
import { notebook } from "./clientNotebook.mjs"

export const listen = Effect.fnUntraced(function* (listener: RequestListener) {
  const server = createServer(listener)
  const start = (port: number) =>
    Effect.callback<void>((done) => void server.listen(port, "127.0.0.1", () => done(Effect.void)))
  const stop = Effect.callback<void>((done) => server.close(() => done(Effect.void)).closeAllConnections())
  yield* Effect.acquireRelease(start(0), () => stop)
  const { port } = server.address() as AddressInfo
  return { url: `http://127.0.0.1:${port}/mcp`, stop, start: start(port) }
})

type Make = (given: { user: string | undefined; crash: () => void }) => Pick<Server, "connect">

/** Serves an SDK server for each session. */
export const serveHttp = Effect.fnUntraced(function* (make: Make) {
  const sessions = new Map<string, StreamableHTTPServerTransport>()
  const state = { hangs: false, unknownSession: 404, opened: 0, requests: 0 }
  let crash = () => {}
  const server = yield* listen(async (request, response) => {
    state.requests++
    if (state.hangs) return
    response.setHeader("connection", "close")
    crash = () => void response.destroy()
    const id = request.headers["mcp-session-id"] as string | undefined
    if (id && !sessions.has(id)) {
      const error = { code: -32000, message: "No valid session ID provided" }
      response.writeHead(state.unknownSession, { "content-type": "application/json" })
      return void response.end(JSON.stringify({ jsonrpc: "2.0", id: null, error }))
    }
    const transport: StreamableHTTPServerTransport =
      sessions.get(id!) ??
      new StreamableHTTPServerTransport({
        sessionIdGenerator: () => crypto.randomUUID(),
        onsessioninitialized: (id) => void (state.opened++, sessions.set(id, transport))
      })
    if (!id) await make({ user: request.headers["x-user"] as string, crash: () => crash() }).connect(transport)
    await transport.handleRequest(request, response)
  })
  return { ...server, state, sessions }
})

export const httpNotebook = Effect.gen(function* () {
  const log: Array<string> = []
  const server = yield* serveHttp((given) => notebook({ ...given, record: (entry: string) => log.push(entry) }))
  return { ...server, settings: { url: server.url }, log: () => log }
})

export const stdioNotebook = Effect.gen(function* () {
  const folder = yield* Effect.acquireRelease(
    Effect.sync(() => mkdtempSync(join(tmpdir(), "notebook-"))),
    (folder) => Effect.sync(() => rmSync(folder, { recursive: true }))
  )
  const env = { LOG: join(folder, "log"), BROKEN: join(folder, "broken") }
  writeFileSync(env.LOG, "")
  const args = [fileURLToPath(new URL("clientNotebook.mjs", import.meta.url))]
  return {
    settings: { command: process.execPath, args, env },
    log: () => readFileSync(env.LOG, "utf8").split("\n").filter(Boolean)
  }
})

/** An SDK server that lists whatever it is given, and answers a call with the call. */
export const serveList = (page: (cursor: string | undefined) => object) =>
  serveHttp(() => {
    const server = new Server({ name: "list", version: "1" }, { capabilities: { tools: {} } })
    server.setRequestHandler(ListToolsRequestSchema, ({ params }) => page(params?.cursor))
    server.setRequestHandler(CallToolRequestSchema, ({ params }) => ({
      content: [],
      structuredContent: { name: params.name, arguments: params.arguments }
    }))
    return server
  })

export const listed = (name: string, inputSchema: unknown = { type: "object" }) => ({
  name,
  inputSchema,
  annotations: { readOnlyHint: true }
})

/** A scripted model that makes the calls which the prompt lists, and then answers with their results. */
export const obedient = () =>
  scriptedModel(({ prompt, results }) => {
    const calls = JSON.parse(prompt) as ReadonlyArray<ScriptedCall>
    return results.length > 0 || calls.length === 0 ? JSON.stringify(results.map(({ result }) => result)) : { calls }
  })

export const prompt = (...calls: ReadonlyArray<readonly [name: string, args?: unknown]>) =>
  JSON.stringify(calls.map(([name, args]) => ({ name, arguments: args })))

/** A store, a user and a model, all gone when the Scope closes. */
export const host = Effect.gen(function* () {
  const [model, warnings] = [obedient(), [] as Array<string>]
  const logger = Logger.layer([Logger.make(({ message }) => void warnings.push(String(message)))])
  const services = yield* Layer.build(
    Layer.fresh(Layer.mergeAll(AgentStore.layerMemory, model.layer, layerPrincipal({ id: "ada" }), logger))
  )
  const run = Effect.provide(services)
  type Chat = Pick<Agent.Agent<never, never>, "handle">
  const results = (agent: Chat, ...calls: Parameters<typeof prompt>) =>
    run(Effect.map(agent.handle(prompt(...calls)), ({ text }) => JSON.parse(text)))
  const offered = (agent: Chat) =>
    Effect.map(results(agent), () => model.requests.at(-1)!.tools.map(({ name }) => name))
  return { model, warnings, run, results, offered }
})

export const until = <A, E, R>(effect: Effect.Effect<A, E, R>, holds: (value: A) => boolean) =>
  Effect.repeat(effect, { until: holds, schedule: Schedule.spaced("20 millis") })

import { HttpAgent } from "@ag-ui/client"
import { Deferred, Effect, Exit, Layer, Logger, Scope } from "effect"
import { HttpServer } from "effect/http"
import { Permission, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { Agent, AgentStore, RunLimits, SpecCapability, StoreError } from "effect-spec-agents/agent"
import { AgUiApi, McpApi, RunsApi, SpecsApi } from "effect-spec-agents/http"
import { scriptedModel } from "effect-spec-agents/testing"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { abruptServer, allEvents, bearer, plainServer, tokenOf } from "./app.ts"

/** A bank whose one write stays under way until `finish`. Its servers share a store, as those of a deploy do. */
const bank = async ({ shutdownGrace = "1 minute", change = (store) => store } = {}) => {
  const [begun, finished, paid] = [Deferred.makeUnsafe(), Deferred.makeUnsafe(), []]
  const Pay = ServiceSpec()("pay", { description: "Pays.", destructive: false })
    .permissions(Permission.SignedIn)
    .service(() =>
      Effect.sync(() => paid.push("rent")).pipe(
        Effect.andThen(Deferred.succeed(begun, undefined)),
        Effect.andThen(Deferred.await(finished))
      )
    )
  const specs = SpecRegistry.make(Pay)
  const agents = [Agent.make("bank", { capabilities: [SpecCapability.make(specs)] })]
  const model = scriptedModel(({ results }) => (results.length > 0 ? "Paid." : { calls: [{ name: "pay" }] }))
  const open = async (layer) => {
    const scope = Scope.makeUnsafe()
    const close = () => Effect.runPromise(Scope.close(scope, Exit.void))
    onTestFinished(close)
    const quiet = Layer.provide(layer, Logger.layer([]))
    return { context: await Effect.runPromise(Layer.buildWithScope(quiet, scope)), close }
  }
  const { context: shared } = await open(AgentStore.layerMemory)
  const store = Layer.provideMerge(Layer.effect(AgentStore, AgentStore.useSync(change)), Layer.succeedContext(shared))
  const routes = Layer.mergeAll(
    RunsApi.layer(agents),
    AgUiApi.layer(agents),
    SpecsApi.layer(specs),
    McpApi.layer(specs)
  )
  const services = [bearer, model.layer, Layer.provide(specs.layer, Transactor.layerNone)]
  const app = Layer.provide(routes, [store, RunLimits.layer({ shutdownGrace }), ...services])
  const headers = { authorization: `Bearer ${await tokenOf("ada")}`, "content-type": "application/json" }
  const finish = () => Deferred.doneUnsafe(finished, Exit.void)

  const serve = async (server = plainServer) => {
    const { context, close } = await open(server(app))
    const url = await Effect.runPromise(Effect.provide(HttpServer.addressFormattedWith(Effect.succeed), context))
    const post = (path, body = {}, more = {}) =>
      fetch(url + path, { method: "POST", headers: { ...headers, ...more }, body: JSON.stringify(body) })
    /** Begins to stop once the write is under way. */
    const stop = () => Effect.runPromise(Deferred.await(begun)).then(close)
    /** The same, and the write finishes once the server has stopped listening. */
    const stopAndFinish = async () => {
      const stopped = stop()
      await vi.waitFor(() => expect(fetch(`${url}/health`)).rejects.toThrow(), { timeout: 20_000 })
      finish()
      await stopped
    }
    return { url, post, stop, stopAndFinish }
  }
  return { serve, finish, paid, headers }
}

const [runs, prompt] = ["/agents/bank/runs", { prompt: "Pay the rent." }]

describe("a server that stops", () => {
  it("answers with the run after its step, and the next server takes it to its end", async () => {
    const { serve, paid } = await bank()
    const first = await serve()
    const [response] = await Promise.all([first.post(runs, prompt), first.stopAndFinish()])
    const run = await response.json()
    expect([response.status, response.headers.get("connection"), run.status]).toEqual([200, "close", "running"])
    const resumed = await (await (await serve()).post(`/runs/${run.runId}/resume`)).json()
    expect([resumed.status, paid]).toEqual(["completed", ["rent"]])
  })

  it("answers with the run whose step outlasts the grace period", async () => {
    const { post, stop } = await (await bank({ shutdownGrace: 1 })).serve()
    const [response] = await Promise.all([post(runs, prompt), stop()])
    expect(await response.json()).toMatchObject({ runId: expect.any(String), status: "running" })
  })

  it("streams the rest of the step, and then ends the stream", async () => {
    const { post, stopAndFinish } = await (await bank()).serve()
    const response = await post(runs, prompt, { accept: "text/event-stream" })
    const [events] = await Promise.all([allEvents(response), stopAndFinish()])
    const types = events.map(({ event }) => event)
    expect([types[0], types.includes("tool_result"), types.includes("run_finished")]).toEqual([
      "run_started",
      true,
      false
    ])
  })

  it("tells an AG-UI client to post again, which repeats nothing", async () => {
    const { serve, paid, headers } = await bank()
    const first = await serve()
    const client = new HttpAgent({ url: `${first.url}/agents/bank/ag-ui`, headers })
    client.addMessage({ id: "m", role: "user", content: "Pay the rent." })
    const events = []
    await Promise.all([client.runAgent({}, { onEvent: ({ event }) => void events.push(event) }), first.stopAndFinish()])
    expect(events.at(-1)).toMatchObject({
      type: "RUN_ERROR",
      code: "unavailable",
      metadata: { runId: expect.any(String) }
    })
    client.url = `${(await serve()).url}/agents/bank/ag-ui`
    await client.runAgent()
    expect([client.messages.at(-1).content, paid]).toEqual(["Paid.", ["rent"]])
  })

  it("waits for a write for longer than for other requests, and answers it", async () => {
    const { serve, finish } = await bank()
    const { post, stop, url } = await serve()
    const [response, stopped] = [post("/specs/pay"), stop()]
    await vi.waitFor(() => expect(fetch(`${url}/health`)).rejects.toThrow(), { timeout: 20_000 })
    setTimeout(finish, 2200)
    expect((await response).status).toBe(200)
    await stopped
  })

  it("answers a write that came over MCP", async () => {
    const { post, stopAndFinish } = await (await bank()).serve()
    const headers = {
      authorization: `Bearer ${await tokenOf("ada", { aud: "mcp" })}`,
      accept: "application/json, text/event-stream"
    }
    const send = (method, params, more?) =>
      post("/mcp", { jsonrpc: "2.0", id: 1, method, params }, { ...headers, ...more })
    const clientInfo = { name: "tests", version: "1" }
    const greeting = await send("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo })
    const session = { "mcp-session-id": greeting.headers.get("mcp-session-id") }
    const [response] = await Promise.all([send("tools/call", { name: "pay" }, session), stopAndFinish()])
    expect((await response.json()).result.structuredContent).toEqual({})
  })
})

describe("a request that is cut off", () => {
  it("is told that its write is in doubt", async () => {
    const { post, stop } = await (await bank()).serve(abruptServer)
    const [response] = await Promise.all([post("/specs/pay"), stop()])
    expect([response.status, (await response.json()).error.code]).toEqual([409, "outcome_unknown"])
  })

  it("is told the id of its run", async () => {
    const { serve, finish, paid } = await bank()
    const { post, stop } = await serve(abruptServer)
    const stopped = stop()
    const response = await post(runs, prompt)
    const { runId, error } = await response.json()
    expect([response.status, error.code]).toEqual([409, "outcome_unknown"])
    finish()
    await stopped
    const resumed = await (await (await serve()).post(`/runs/${runId}/resume`)).json()
    expect([resumed.status, paid]).toEqual(["completed", ["rent"]])
  })
})

it("a client is told the id of a run whose store fails", async () => {
  const commit = () => Effect.fail(new StoreError({ message: "The database is down." }))
  const { post } = await (await bank({ change: (store) => ({ ...store, runs: { ...store.runs, commit } }) })).serve()
  const response = await post(runs, prompt)
  expect([response.status, await response.json()]).toMatchObject([500, { runId: expect.any(String) }])
})

import { once } from "node:events"
import { createServer, get, type RequestListener } from "node:http"
import type { AddressInfo } from "node:net"
import { gzipSync } from "node:zlib"
import { Deferred, Effect, Layer } from "effect"
import { App } from "effect-spec-agents/app"
import express from "express"
import { Hono } from "hono"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { ada, makeNotes } from "./notes.ts"

const mounted = (options?: App.MountOptions, parts?: Parameters<typeof makeNotes>[0]) => {
  const made = makeNotes(parts)
  const agent = App.mount(made.app, options)
  onTestFinished(agent.dispose)
  return { ...made, agent }
}

const listening = async (listener: RequestListener) => {
  const server = createServer(listener).listen(0, "127.0.0.1")
  onTestFinished(() => void server.close().closeAllConnections())
  await once(server, "listening")
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  return Object.assign((path: string, init?: RequestInit) => fetch(origin + path, init), { origin })
}

const signedIn = { cookie: "user=ada" }
const post = (body: unknown, headers: object = {}) => ({
  method: "POST",
  headers: { ...signedIn, "content-type": "application/json", ...headers },
  body: typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body)
})

const base = "/api/agent"
const parsers = [express.json({ limit: "5mb" }), express.urlencoded(), express.text()]
const hosts = {
  "a fetch handler":
    async ({ fetch }) =>
    (path, init) =>
      fetch(new Request(`http://localhost${path}`, init)),
  Hono: async ({ fetch }) => new Hono().all(`${base}/*`, (c) => fetch(c.req.raw)).request,
  "node:http": ({ listener }) => listening(listener),
  Express: ({ listener }) => listening(express().use(base, listener)),
  "Express behind its body parsers": ({ listener }) => listening(express().use(parsers).use(base, listener)),
  "Express behind a raw parser": ({ listener }) =>
    listening(express().use(express.raw({ type: "*/*", limit: "5mb" }), listener)),
  "a router inside Express": ({ listener }) =>
    listening(express().use("/api", express.Router().use("/agent", listener)))
}

describe.each(Object.entries(hosts))("under %s", (name, host) => {
  const open = async (parts?: Parameters<typeof makeNotes>[0]) => {
    const made = mounted(/^Express$|router/.test(name) ? {} : { basePath: base }, parts)
    const send = await host(made.agent)
    return { ...made, send: (path: string, init?: RequestInit) => send(base + path, init) }
  }

  it("specs answer their caller, and refuse a stranger", async () => {
    const { send, notes } = await open()
    expect(await (await send("/specs/add_note", post({ text: "Grüße 🙂" }))).json()).toEqual({ count: 1 })
    expect(notes).toEqual(["Grüße 🙂"])
    expect(await (await send("/specs/whoami", { headers: signedIn })).json()).toMatchObject(ada)
    expect((await send("/specs/whoami")).status).toBe(401)
    expect(await (await send("/nothing")).json()).toMatchObject({ error: { code: "not_found" } })
  })

  it("a run streams, pauses, and goes on after a request with no body", async () => {
    const { send, notes } = await open()
    const stream = await send("/agents/helper/runs", post({ prompt: "milk" }, { accept: "text/event-stream" }))
    expect(stream.headers.get("cache-control")).toContain("no-transform")
    const { run } = JSON.parse([...(await stream.text()).matchAll(/^data: (.*)$/gm)].at(-1)![1])
    expect((await send(`/approvals/${run.approvals[0].id}`, post({ approve: true }))).status).toBe(200)
    expect(await (await send(`/runs/${run.runId}/resume`, post(""))).json()).toMatchObject({ text: "Noted." })
    expect(notes).toEqual(["milk"])
  })

  it("a body past the limit is told so, and the next request is served", async () => {
    const { send } = await open()
    const refused = await send("/specs/add_note", post({ text: "x".repeat(3_000_000) }))
    expect([refused.status, (await refused.json()).error.code]).toEqual([413, "too_large"])
    expect((await send("/health")).status).toBe(200)
  })

  it("a number that overflows is refused, and never read as null", async () => {
    const { send } = await open()
    expect((await send("/specs/add_note", post('{"text":"a","rank":1e999}'))).status).toBe(400)
  })

  it("a file comes back byte for byte", async () => {
    const { send } = await open()
    const bytes = new TextEncoder().encode('{ "id": 12345678901234567890 }\n')
    const upload = await send("/attachments?name=a.json", post(bytes, { "content-type": "application/octet-stream" }))
    const stored = await send(`/attachments/${(await upload.json()).id}`, { headers: signedIn })
    expect(new Uint8Array(await stored.arrayBuffer())).toEqual(bytes)
  })

  it("the OpenAPI document and the docs page name the base path", async () => {
    const { send } = await open()
    expect((await (await send("/openapi.json")).json()).servers).toEqual([{ url: base }])
    expect(await (await send("/docs")).text()).toContain(`POST ${base}/specs/add_note`)
  })
})

it("nothing is served outside the base path", async () => {
  const { agent } = mounted({ basePath: "/api/agent/" })
  const statusOf = async (path: string) => (await agent.fetch(new Request(`http://localhost${path}`))).status
  const paths = ["/api/agent/health", "/health", "/api/agents/health", "/api/agenthealth"]
  expect(await Promise.all(paths.map(statusOf))).toEqual([200, 404, 404, 404])
  expect(() => App.mount(makeNotes().app, { basePath: "/api/*" })).toThrow("write a plain path")
})

it("what a body parser has made into something else is refused, and what it has only unpacked is served", async () => {
  const { agent, notes } = mounted()
  const send = await listening(express().use(parsers, agent.listener))
  const form = await send("/specs/add_note", post("text=a", { "content-type": "application/x-www-form-urlencoded" }))
  const file = await send("/attachments?name=a.json", post('{ "id": 12345678901234567890 }'))
  expect([form.status, file.status]).toEqual([415, 415])
  expect((await file.json()).error.message).toContain("body parser")
  await send("/specs/add_note", post(gzipSync('{"text":"packed"}'), { "content-encoding": "gzip" }))
  expect(notes).toEqual(["packed"])
})

it("the server's own word on who is calling holds for that request alone, and not for MCP", async () => {
  const { agent } = mounted()
  const send = await listening(
    express().use((req, res) => agent.as(req.get("x-user") ? { id: req.get("x-user") } : null).listener(req, res))
  )
  const asked = ["ada", "bob", ""].map((user) => send("/specs/whoami", { headers: { "x-user": user } }))
  expect(await Promise.all(asked.map(async (answer) => (await (await answer).json()).id))).toEqual([
    "ada",
    "bob",
    undefined
  ])
  expect((await send("/mcp", post({}, { cookie: "", "x-user": "ada" }))).status).toBe(401)
})

it("events arrive while the run works, and a client that leaves does not cancel it", async () => {
  const reply = Deferred.makeUnsafe<string>()
  const { agent } = mounted({}, { script: () => Deferred.await(reply) })
  const send = await listening(agent.listener)
  const stream = await send("/agents/helper/runs", post({ prompt: "Hello" }, { accept: "text/event-stream" }))
  let [heard, runId] = ["", ""]
  for await (const text of stream.body!.pipeThrough(new TextDecoderStream())) {
    if ((runId = /"runId":"(.*?)"/.exec((heard += text))?.[1] ?? "")) break
  }
  Effect.runSync(Deferred.succeed(reply, "Hello to you."))
  expect(await (await send(`/runs/${runId}/resume`, post({}))).json()).toMatchObject({ text: "Hello to you." })
})

it("an odd Host header changes no route", async () => {
  const send = await listening(mounted().agent.listener)
  const [response] = await once(get(`${send.origin}/health`, { headers: { host: "a b/specs?" } }), "response")
  expect(response.resume().statusCode).toBe(200)
})

it("an app that could not start answers 503, and starts on a later request", async () => {
  const logged = vi.spyOn(console, "log").mockImplementation(() => {})
  onTestFinished(() => logged.mockRestore())
  let isUp = false
  const beside = Layer.effectDiscard(Effect.suspend(() => (isUp ? Effect.void : Effect.fail(new Error("db is down")))))
  const { agent } = mounted({}, { beside })
  const health = () => agent.fetch(new Request("http://localhost/health"))
  await expect(agent.start()).rejects.toThrow("db is down")
  const refused = await health()
  expect([refused.status, (await refused.text()).includes("db is down")]).toEqual([503, false])
  isUp = true
  expect((await health()).status).toBe(200)
})

it("dispose lets a request under way have its answer", async () => {
  let stopped: Promise<void> | undefined
  const script = () => {
    stopped = agent.dispose()
    return Effect.delay(Effect.succeed("Goodbye."), "20 millis")
  }
  const { agent } = mounted({}, { script })
  const answer = agent.fetch(new Request("http://localhost/agents/helper/runs", post({ prompt: "Hello" })))
  expect(await (await answer).json()).toMatchObject({ status: "completed", text: "Goodbye." })
  await stopped
})

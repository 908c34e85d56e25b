import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { text } from "node:stream/consumers"
import { gzipSync } from "node:zlib"
import { Effect, Redacted } from "effect"
import { afterAll, beforeEach, expect, it } from "vitest"
import { Agent, AgentStore } from "effect-spec-agents/agent"
import { HttpTools } from "effect-spec-agents/builtins"
import { layerPrincipal, toolCallingModel } from "effect-spec-agents/testing"
import { Guard } from "effect-spec-agents/tools"
import { answer, refusal } from "./calling.ts"

const serve = async () => {
  const seen: Array<object> = []
  const closed: Array<Promise<unknown>> = []
  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url!, origin)
    seen.push({ method: request.method, key: request.headers["x-key"], body: await text(request) })
    closed.push(once(response, "close"))
    const pour = () => response.write("€".repeat(10_000), (error) => error || setImmediate(pour))
    if (pathname === "/endless") return pour()
    if (pathname === "/stalled") return response.write("a")
    if (pathname === "/drop") return response.destroy()
    if (pathname === "/packed") return response.setHeader("content-encoding", "gzip").end(gzipSync("a".repeat(1e7)))
    if (pathname === "/bytes") return response.setHeader("content-type", searchParams.get("as")!).end(Buffer.of(0xe9))
    if (pathname === "/") return response.end("home")
    response.writeHead(Number(pathname.slice(1)), { location: searchParams.get("to") ?? pathname }).end()
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  const origin: string = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  afterAll(() => void server.close().closeAllConnections())
  beforeEach(() => void (seen.length = closed.length = 0))
  return { origin, seen, closed }
}

const [api, mirror, unlisted] = [await serve(), await serve(), await serve()]
const hosts = [api.origin, mirror.origin]
const tools = HttpTools.make({ hosts, headers: { [api.origin]: { "x-key": Redacted.make("k") } }, write: true })
const get = (url: string) => answer(tools, "http_get", { url })
const post = (url: string) => answer(tools, "http_send", { method: "post", url, body: "{}" })

it("sending is offered only if asked for, and is destructive", () => {
  expect(HttpTools.make({ hosts }).definitions.map(({ name }) => name)).toEqual(["http_get"])
  expect(tools.definitions.filter((tool) => tool.destructive).map(({ name }) => name)).toEqual(["http_send"])
})

it("an unlisted server gets no request, directly or by redirect", async () => {
  for (const url of [
    unlisted.origin,
    `${api.origin}@${unlisted.origin.slice(7)}`,
    `${api.origin}/302?to=${unlisted.origin}`,
    `${api.origin}/308?to=${unlisted.origin.slice(5)}`,
    `${api.origin}/301?to=${mirror.origin}/307?to=${unlisted.origin}`,
    `${api.origin}/302?to=data:,x`
  ]) {
    expect(await get(url)).toEqual(refusal("host_not_allowed"))
  }
  expect(unlisted.seen).toEqual([])
})

it("a sandbox around the tools holds their redirects too", async () => {
  const narrow = Guard.toolset(tools, Guard.sandbox({ hosts: { url: Guard.allowedHosts({ hosts: [api.origin] }) } }))
  const url = `${api.origin}/302?to=${mirror.origin}`
  expect(await answer(narrow, "http_get", { url })).toEqual(refusal("host_not_allowed", "redirect"))
  expect(mirror.seen).toEqual([])
})

it("a host's headers do not follow a redirect to another", async () => {
  expect(await get(`${api.origin}/302?to=${mirror.origin}`)).toMatchObject({ body: "home", url: `${mirror.origin}/` })
  expect([...api.seen, ...mirror.seen]).toMatchObject([{ key: "k" }, { key: undefined }])
})

it("redirects end after five", async () => {
  expect(await get(`${api.origin}/302`)).toEqual(refusal("request_failed", "5 redirects"))
  expect(api.seen).toHaveLength(6)
})

it("303 turns a POST into a GET, and 307 repeats it", async () => {
  for (const status of [303, 307]) await post(`${api.origin}/${status}?to=${mirror.origin}`)
  expect(mirror.seen).toEqual([
    { method: "GET", body: "" },
    { method: "POST", body: "{}" }
  ])
})

it("a write that was sent is never told as not done", async () => {
  expect(await post(`${api.origin}/drop`)).toEqual(refusal("outcome_unknown"))
  expect(await post(`${api.origin}/303?to=${unlisted.origin}`)).toEqual(refusal("outcome_unknown", "303"))
})

it("only the start of an endless or packed response is read, and the connection is closed", async () => {
  expect(await get(`${api.origin}/endless`)).toMatchObject({ body: "€".repeat(10_666), truncated: true })
  expect(await get(`${api.origin}/packed`)).toMatchObject({ body: "a".repeat(32_000), truncated: true })
  await Promise.all(api.closed)
})

it("a body is read in its declared character set, and is null if it is not text", async () => {
  expect(await get(`${api.origin}/bytes?as=text/plain;charset=iso-8859-1`)).toMatchObject({ body: "é" })
  expect(await get(`${api.origin}/bytes?as=image/png`)).toMatchObject({ status: 200, body: null })
})

it("a body that stalls ends in a timeout, and the connection is closed", async () => {
  const model = toolCallingModel({ name: "http_get", arguments: { url: `${api.origin}/stalled` } })
  const run = await Agent.make("a", { toolsets: [HttpTools.make({ hosts, timeout: 200 })] })
    .handle("Go.")
    .pipe(Effect.provide([AgentStore.layerMemory, layerPrincipal("ada"), model.layer]), Effect.runPromise)
  expect(run.text).toContain('"timeout"')
  await Promise.all(api.closed)
})

// Scripted models on loopback, each speaking one vendor's wire format.
import { ConfigProvider, Effect, Layer, Predicate, type Scope } from "effect"
import { type ModelConfigError, Models } from "effect-spec-agents/models"
import { once } from "node:events"
import { createServer, type IncomingHttpHeaders, type RequestListener, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { json } from "node:stream/consumers"
import { anthropic } from "./wire/anthropic.ts"
import { compatible } from "./wire/compatible.ts"
import { google } from "./wire/google.ts"
import { openai } from "./wire/openai.ts"
import type { Answer, Body, Item, Wire } from "./wire/Wire.ts"

export { type Answer, type Call, type Item, usage } from "./wire/Wire.ts"

const wires = { anthropic, openai, google, "openai-compatible": compatible }

export type Vendor = keyof typeof wires

export const vendors = Object.keys(wires) as ReadonlyArray<Vendor>

export const apiKey = "sk-scripted-0123456789"

/** An HTTP error. Its body is the vendor's own, around `message`, unless `body` is given. */
export interface Refusal {
  readonly status: number
  readonly message?: string
  readonly headers?: Record<string, string>
  readonly body?: object | string
}

/** `drop` cuts the socket and `hang` stays silent, both before any header. `spent-quota` is that vendor's 429. */
export type Reply = Answer | Refusal | "drop" | "hang" | "spent-quota"

export interface Request {
  readonly path: string
  readonly headers: IncomingHttpHeaders
  readonly body: Body
  readonly history: ReadonlyArray<Item>
  readonly toolSchemas: Record<string, unknown>
  /** Settles once the reply is over or the client has gone. */
  readonly closed: Promise<unknown>
}

/** The replies in order, or a function that picks each. */
export type Script = ReadonlyArray<Reply> | ((request: Request, index: number) => Reply)

export interface ScriptedVendor {
  readonly origin: string
  /** `MODEL` and the vendor's variables. */
  readonly env: Record<string, string> & { readonly MODEL: string }
  /** The model, configured by `env` alone. */
  readonly layer: Layer.Layer<Models.Services, ModelConfigError>
  readonly requests: ReadonlyArray<Request>
}

/** Makes `env` the only configuration there is. */
export const layerEnv = (env: Record<string, string>) => ConfigProvider.layer(ConfigProvider.fromEnv({ env }))

/** Why the strictest vendor would refuse this history. */
const historyFault = (history: ReadonlyArray<Item>): string | undefined => {
  const seen = new Set<string>()
  const open = new Set<string>()
  for (const item of history) {
    if (item.type === "call") {
      if (!/^[\w-]{1,40}$/.test(item.id) || seen.has(item.id)) return `the call id "${item.id}" is unfit or repeated`
      if (!Predicate.isObject(item.arguments)) return `the arguments of ${item.id} are not an object`
      seen.add(item.id)
      open.add(item.id)
    }
    if (item.type === "result" && !open.delete(item.id)) return `the result ${item.id} answers no call`
    if (item.type === "user" && open.size > 0) break
  }
  return open.size > 0 ? `no result follows ${[...open].join(", ")}` : undefined
}

const send = (response: ServerResponse, wire: Wire, reply: Reply, streamed: boolean): unknown => {
  if (reply === "hang") return
  if (reply === "drop") return response.destroy()
  if (reply === "spent-quota") return send(response, wire, { status: 429, body: wire.spentQuota }, streamed)
  if ("status" in reply) {
    const body = reply.body ?? wire.error(reply.status, reply.message ?? "Refused")
    return response.writeHead(reply.status, reply.headers).end(typeof body === "string" ? body : JSON.stringify(body))
  }
  response.writeHead(200, { "content-type": streamed ? "text/event-stream" : "application/json" })
  if (!streamed) return response.end(JSON.stringify(wire.whole(reply)))
  const [content, end] = wire.events(reply)
  const ending = reply.breakOff === undefined ? end : reply.breakOff === "error" ? [wire.errorEvent] : []
  const events = [...content, ...ending].map((event) => `data: ${JSON.stringify(event)}\n\n`)
  response.write(`: open\n\n${events.join("")}`, () => {
    if (reply.breakOff === "drop") response.destroy()
    else if (reply.breakOff !== "hang") response.end()
  })
}

/** Answers on loopback until the scope closes, and gives its origin. */
export const listen: (listener: RequestListener) => Effect.Effect<string, never, Scope.Scope> = Effect.fnUntraced(
  function* (listener) {
    const server = createServer(listener)
    yield* Effect.acquireRelease(
      Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening")),
      () => Effect.sync(() => server.close().closeAllConnections())
    )
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  }
)

/** Serves a script until the scope closes. A request that the vendor would refuse, or one too many, gets a 400. */
export const serve: (vendor: Vendor, script: Script) => Effect.Effect<ScriptedVendor, never, Scope.Scope> =
  Effect.fnUntraced(function* (vendor, script) {
    const wire = wires[vendor]
    const requests: Array<Request> = []
    const origin = yield* listen(async (incoming, response) => {
      const { headers, url: path = "" } = incoming
      if (!wire.path.test(path)) return send(response, wire, { status: 404, message: `No route ${path}` }, false)
      const closed = once(response, "close")
      const body: Body = await json(incoming)
      const request = { path, headers, body, history: wire.history(body), toolSchemas: wire.toolSchemas(body), closed }
      const index = requests.push(request) - 1
      const fault = historyFault(request.history) ?? wire.fault?.(body)
      const reply = fault ? undefined : typeof script === "function" ? script(request, index) : script[index]
      const streamed = body.stream === true || path.endsWith("alt=sse")
      send(response, wire, reply ?? { status: 400, message: fault ?? "The script has run out" }, streamed)
    })
    const env = { ...wire.env(origin, apiKey), MODEL: `${vendor}:${wire.model}` }
    return { origin, env, requests, layer: Layer.fresh(Models.layerConfig).pipe(Layer.provide(layerEnv(env))) }
  })

import { createServer } from "node:http"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import { Effect, Layer, Logger, Redacted, Schema } from "effect"
import { HttpRouter, HttpServer } from "effect/http"
import { Permission, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { Agent, AgentStore, SpecCapability } from "effect-spec-agents/agent"
import { Authentication, RunsApi, Server } from "effect-spec-agents/http"
import { scriptedModel } from "effect-spec-agents/testing"

export const secret = Redacted.make("a secret of the tests, long enough for HS256")

export const bearer = Authentication.layerJwt({
  secret,
  claims: Schema.Struct({ role: Schema.optionalKey(Schema.String), tenantId: Schema.optionalKey(Schema.String) })
})

export const tokenOf = (sub: string, claims = {}) =>
  Effect.runPromise(Authentication.signJwt(secret, { sub, ...claims }))

export const plainServer = (routes) => Server.layer(routes, { port: 0 })

/** A server that an app has put together itself, and that cuts requests off as soon as it stops. */
export const abruptServer = (routes) =>
  Layer.provideMerge(
    HttpRouter.serve(routes),
    NodeHttpServer.layer(createServer, { host: "127.0.0.1", port: 0, disablePreemptiveShutdown: true })
  )

/** Serves routes on a loopback port, and gives a client for each principal. */
export const serve = (routes, server = plainServer) =>
  Effect.gen(function* () {
    const logs = []
    const logger = Logger.layer([Logger.map(Logger.formatSimple, (line) => void logs.push(line))])
    const context = yield* Layer.build(server(routes).pipe(Layer.provide(logger)))
    const url = yield* Effect.provide(HttpServer.addressFormattedWith(Effect.succeed), context)
    const as = (sub?: string, claims?: object) => {
      const send = async (method: string, path: string, body?: unknown, init: RequestInit = {}) =>
        fetch(url + path, {
          method,
          body: typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body),
          ...init,
          headers: {
            "content-type": "application/json",
            ...(sub && { authorization: `Bearer ${await tokenOf(sub, claims)}` }),
            ...init.headers
          }
        })
      const call = async (...args: Parameters<typeof send>) => {
        const response = await send(...args)
        return { status: response.status, body: await response.json() }
      }
      return {
        send,
        call,
        get: (path: string) => call("GET", path),
        post: (path: string, body: unknown = {}) => call("POST", path, body)
      }
    }
    return { url, as, logs }
  })

/** The runs API of an agent with one write that its owner approves, and one that staff do. */
export const desk = (script, { store = AgentStore.layerMemory, authentication = bearer } = {}) => {
  const writes = []
  const write = ({ args, principal, call }) =>
    Effect.sync(() => (writes.push({ ...args, by: principal.id, from: call.ipAddress }), args))
  const declaration = {
    description: "Moves money.",
    reads: { amount: Schema.Int },
    presenter: Schema.Struct({ amount: Schema.Int })
  }
  const Pay = ServiceSpec()("pay", declaration).permissions(Permission.SignedIn).service(write)
  const Refund = ServiceSpec()("refund", declaration)
    .permissions(Permission.SignedIn)
    .approval({ by: Permission.make(({ principal }) => principal.role === "staff") })
    .service(write)
  const specs = SpecRegistry.make(Pay, Refund)
  const model = scriptedModel(script)
  const routes = RunsApi.layer([Agent.make("desk", { capabilities: [SpecCapability.make(specs)] })]).pipe(
    Layer.provide([store, authentication, model.layer, Layer.provide(specs.layer, Transactor.layerNone)])
  )
  return Effect.map(serve(routes), (server) => ({ ...server, writes, requests: model.requests }))
}

/** A test's body as an async function of a running app. */
export const using = (app, body) => () =>
  Effect.runPromise(Effect.scoped(Effect.flatMap(app(), (it) => Effect.promise(() => body(it)))))

/** The events of a server-sent stream, as they arrive. */
export async function* eventsOf(response: Response) {
  let pending = ""
  for await (const text of response.body!.pipeThrough(new TextDecoderStream())) {
    const frames = (pending + text).split("\n\n")
    pending = frames.pop()!
    for (const frame of frames.filter((frame) => !frame.startsWith(":"))) {
      const { id, event, data } = Object.fromEntries(frame.split("\n").map((line) => line.split(/: (.*)/s)))
      yield { id, event, data: JSON.parse(data) }
    }
  }
}

export const allEvents = async (response: Response) => {
  const all = []
  for await (const event of eventsOf(response)) all.push(event)
  return all
}

import * as McpServer from "effect/ai/McpServer"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { appendPreResponseHandler } from "effect/http/HttpEffect"
import * as HttpRouter from "effect/http/HttpRouter"
import * as HttpServerRequest from "effect/http/HttpServerRequest"
import type { HttpServerResponse } from "effect/http/HttpServerResponse"
import * as Predicate from "effect/Predicate"
import { Scope } from "effect/Scope"
import { type CurrentPrincipal, type NotFound, Principal } from "effect-spec-agents"
import { normalize, type ServerOptions } from "#mcp"
import { type BodyError, jsonBody } from "../body.ts"
import { makeSessions } from "./sessions.ts"

/** Answers one MCP request, whose sender is known. */
export type Endpoint = Effect.Effect<
  HttpServerResponse,
  BodyError | NotFound,
  HttpServerRequest.HttpServerRequest | CurrentPrincipal | Scope
>

const sessionHeader = "mcp-session-id"
const protocolHeaders = ["accept", "content-type", "mcp-protocol-version", "mcp-method", "mcp-name", sessionHeader]

const short = (value: unknown) => (typeof value === "string" ? value.slice(0, 100) : null)
const fields = (value: unknown): Record<string, unknown> => (Predicate.isObject(value) ? value : {})

// A session holds on to its `initialize`. No spec uses a client's capabilities, so these few bytes are all it needs.
const slimInitialize = (message: Record<string, unknown>) => {
  const { protocolVersion, clientInfo } = fields(message["params"])
  const { name, version } = fields(clientInfo)
  const client = { name: short(name), version: short(version) }
  return { ...message, params: { protocolVersion: short(protocolVersion), capabilities: {}, clientInfo: client } }
}

/** Runs Effect's MCP server on a router of its own, and binds each of its sessions to the principal who opened it. */
export const makeEndpoint: (server: ServerOptions, maxSessions: number) => Effect.Effect<Endpoint, never, Scope> =
  Effect.fnUntraced(function* (server, maxSessions) {
    const sessions = makeSessions(maxSessions)
    const handler = yield* McpServer.layerHttp({
      ...server,
      path: "/",
      allowSessionTermination: true,
      allowSubscriptions: false,
      // Its own limit collects only the sessions whose client left before it learned the id.
      maxSessions: 2 * maxSessions
    }).pipe(
      HttpRouter.toHttpEffect,
      // Built apart from the app, so that it shares no tools, middleware or principal with it.
      Effect.updateContext((context: Context.Context<Scope>) => Context.pick(Scope)(context)),
      Effect.orDie
    )

    const forward = (method: string, given: Record<string, string | undefined>, body: string | null) => {
      const headers = protocolHeaders.flatMap((name): Array<[string, string]> =>
        given[name] ? [[name, given[name]]] : []
      )
      const request = HttpServerRequest.fromWeb(new Request("http://localhost/", { method, headers, body }))
      return Effect.orDie(Effect.provideService(handler, HttpServerRequest.HttpServerRequest, request))
    }

    return Effect.gen(function* () {
      const [request, principal, scope] = [yield* HttpServerRequest.HttpServerRequest, yield* Principal, yield* Scope]
      const { method, headers } = request
      const session = headers[sessionHeader]
      if (session) yield* sessions.use(session, principal)

      if (method !== "POST") {
        const response = yield* forward(method === "DELETE" ? method : "GET", headers, null)
        if (session && response.status === 204) sessions.forget(session)
        return response
      }

      const message = yield* jsonBody
      const opens = message["method"] === "initialize"
      const text = yield* normalize(opens ? slimInitialize(message) : message)
      const response = yield* forward(method, headers, text)
      if (!opens) return response
      // The new id is put on the response only as that is sent.
      yield* appendPreResponseHandler((_, sent) => {
        const opened = sent.headers[sessionHeader]
        const ended = opened ? sessions.open(opened, principal) : []
        return Effect.forEach(ended, (id) => forward("DELETE", { [sessionHeader]: id }, null)).pipe(
          Effect.provideContext(Context.make(Principal, principal).pipe(Context.add(Scope, scope))),
          Effect.as(sent)
        )
      })
      return response
    })
  })

import { NodeHttpServer } from "@effect/platform-node"
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Redacted, Schema, Stream } from "effect"
import { HttpRouter } from "effect/http"
import { Permission, Progress, SelectorSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { Agent } from "effect-spec-agents/agent"
import { Authentication, McpApi } from "effect-spec-agents/http"
import { host, listen, prompt } from "./clientServers.ts"

class WhoAmI extends SelectorSpec<WhoAmI>()("who_am_i", {
  kind: "one",
  description: "The caller.",
  presenter: Schema.Struct({ id: Schema.String })
})
  .selector((_, { principal }) => Effect.as(Progress.report({ progress: 1 }), principal))
  .permissions(Permission.SignedIn) {}

it.live("an agent calls another app's specs as its user, in the newest revision", () =>
  Effect.gen(function* () {
    const specs = SpecRegistry.make(WhoAmI)
    const secret = Redacted.make("a secret that is long enough for HS256")
    const routes = McpApi.layer(specs).pipe(
      Layer.provide([specs.layer, Authentication.layerJwt({ secret })]),
      Layer.provide(Transactor.layerNone)
    )
    const handler = yield* NodeHttpServer.makeHandler(yield* HttpRouter.toHttpEffect(routes), {
      scope: yield* Effect.scope
    })
    const revisions = new Set<unknown>()
    const { url } = yield* listen((request, response) => {
      revisions.add(request.headers["mcp-protocol-version"])
      handler(request, response)
    })
    const headers = ({ deps }) =>
      Effect.map(Authentication.signJwt(secret, { sub: deps.user.id, aud: "mcp" }), (token) => ({
        authorization: `Bearer ${token}`
      }))
    const agent = Agent.make("a", { mcpServers: { app: { url, headers } } })
    const events = yield* (yield* host).run(Stream.runCollect(agent.stream(prompt(["app__who_am_i"]))))
    expect(events.filter(({ type }) => type === "progress" || type === "tool_result")).toMatchObject([
      { report: { progress: 1 } },
      { result: { id: "ada" } }
    ])
    expect([...revisions]).toEqual(["2026-07-28"])
  })
)

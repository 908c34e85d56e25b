import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { AgentStore, PrincipalResolver, Recovery } from "effect-spec-agents/agent"
import { ConsoleApp } from "effect-spec-agents/console"
import {
  AgUiApi,
  AttachmentsApi,
  AuditApi,
  type Authentication,
  ChatApi,
  McpApi,
  MemoryApi,
  NotificationsApi,
  OversightApi,
  RunsApi,
  SpecsApi,
  SpendApi,
  WorkflowsApi
} from "effect-spec-agents/http"
import type { App } from "./internal/app.ts"

type Checked = Layer.Layer<never, never, HttpRouter.HttpRouter | Authentication>

const health = HttpRouter.add("GET", "/health", HttpServerResponse.jsonUnsafe({ status: "ok" }))

/**
 * All that `spec-agents serve` serves, as routes: the specs with their OpenAPI document and docs page, MCP, the console,
 * and where there is an `AgentStore`, the agent host's routes. Where `layer` has a `PrincipalResolver`, runs also go on
 * by themselves. Give it to `Server.layer`, or merge it with routes of your own.
 */
export const routes = <E, R>(app: App<E, R>): Layer.Layer<never, E, R | HttpRouter.HttpRouter> => {
  const recovery = Effect.map(Effect.serviceOption(PrincipalResolver), (resolver) =>
    Option.isSome(resolver) && app.agents.length > 0
      ? Layer.provide(Recovery.layer(app.agents), Layer.succeed(PrincipalResolver, resolver.value))
      : Layer.empty
  )
  // `make` has checked that `layer` provides what the workflows need.
  const workflows = (app.workflows.length > 0 ? WorkflowsApi.layer(app.workflows) : Layer.empty) as Checked
  const oversight = (
    app.oversight ? OversightApi.layer({ ...app.oversight, agents: app.agents, workflows: app.workflows }) : Layer.empty
  ) as Checked
  const agentRoutes = Effect.map(Effect.serviceOption(AgentStore), (store) =>
    Option.isSome(store)
      ? Layer.mergeAll(
          Layer.unwrap(recovery),
          RunsApi.layer(app.agents),
          AgUiApi.layer(app.agents),
          ChatApi.layer(app.agents),
          workflows,
          AttachmentsApi.layer,
          MemoryApi.layer,
          oversight,
          SpendApi.layer(app.spend),
          app.notifications ? NotificationsApi.layer(app.notifications) : Layer.empty,
          app.audit ? AuditApi.layer(app.audit) : Layer.empty
        )
      : health
  )
  // The model is built first, so that a missing key is reported before a database takes its time.
  return Layer.mergeAll(
    SpecsApi.layer(app.specs, { ...app.http, ...app.mount("http") }),
    McpApi.layer(app.specs, { ...app.mcp, ...app.mount("mcp") }),
    app.console
      ? ConsoleApp.layer({ ...app.http, ...app.mount("http"), ...app.console, specs: app.specs, agents: app.agents })
      : Layer.empty,
    Layer.unwrap(agentRoutes)
  ).pipe(
    // Without one of its own, `R` asks the caller for it.
    Layer.provide(app.authentication ?? (Layer.empty as Layer.Layer<Authentication>)),
    Layer.provide(app.layer),
    Layer.provide(app.model)
  )
}

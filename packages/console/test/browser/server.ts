// The airline on a database and a port of its own. Each test file that imports this gets a new one.
import { Effect, Layer, ManagedRuntime, Redacted, References, Scope } from "effect"
import { HttpServer } from "effect/http"
import { SqlClient } from "effect/sql/SqlClient"
import { SpecRegistry } from "effect-spec-agents"
import { Agent, BudgetGate, HandOver, SpecCapability } from "effect-spec-agents/agent"
import { App } from "effect-spec-agents/app"
import { Authentication, OversightApi, Server, WorkflowsApi } from "effect-spec-agents/http"
import { Prices } from "effect-spec-agents/models"
import type { Store } from "effect-spec-agents/store"
import { WorkflowStore } from "effect-spec-agents/workflows"
import { afterAll } from "vitest"
import { Claims, IsStaff, serverArgumentsFor } from "../../../../examples/airline/src/Access.ts"
import * as Airline from "../../../../examples/airline/src/Airline.ts"
import { staffId } from "../../../../examples/airline/src/Sample.ts"
import * as Script from "../../../../examples/airline/src/Script.ts"
import { ResolverLive } from "../../../../examples/airline/src/SignIn.ts"
import { databases } from "../../../store/test/databases.ts"
import { Concierge, ModelLive, PlanTrip } from "./concierge.ts"
import { proxy } from "./network.ts"
import { FiringLive, PagerLive, routineSpecs, RoutinesLive } from "./team.ts"
import { Planner, Treasurer, treasury, TreasuryLive } from "./treasury.ts"
import { Upgrade } from "./upgrade.ts"
import { vendorModel } from "./vendor.ts"
import { Porter, ReturnBag } from "./waiting.ts"

export { customerId as nora, otherCustomerId as theo, staffId } from "../../../../examples/airline/src/Sample.ts"

/** A second member of staff. */
export const colleagueId = "night_supervisor"

const secret = Redacted.make(crypto.randomUUID())
const Daily = BudgetGate.make({ name: "daily", usd: 1, per: "principal", period: "day" })

const airline = ManagedRuntime.make(
  Layer.mergeAll(
    Airline.layer(),
    BudgetGate.layer(Daily),
    Prices.layer({ "scripted:scripted": { input: 3, output: 15 } })
  ).pipe(Layer.provideMerge(databases.at(-1)!.layer))
)
const Services = Layer.succeedContext(
  await airline.runPromise(Effect.context<Layer.Success<ReturnType<typeof Airline.layer>> | Store.Services>())
)

const specs = SpecRegistry.make(...Airline.specs.specs, ...treasury.specs, Upgrade)

/** It has every spec, and a test gives its replies with `modelReplies`. */
const Clerk = Agent.make("clerk", {
  model: vendorModel,
  capabilities: [
    SpecCapability.make(specs, { toolServerArguments: ({ deps }) => serverArgumentsFor(deps.user) }),
    HandOver.make()
  ]
})

// It has no resolver, so a run goes on only if the console resumes it.
const app = App.make({
  specs: SpecRegistry.make(...specs.specs, ...routineSpecs),
  agents: [Airline.Desk, Concierge, Clerk, Planner, Porter, Treasurer],
  layer: Layer.provideMerge(Layer.mergeAll(Upgrade.layer, RoutinesLive, PagerLive, TreasuryLive), Services),
  model: Layer.provideMerge(ModelLive, Script.layer),
  authentication: Authentication.layerJwt({ secret, claims: Claims }),
  http: { title: "The airline desk" },
  console: { prompts: { desk: Script.suggestions } },
  audit: { permission: IsStaff },
  notifications: { permission: IsStaff },
  spend: { permission: IsStaff, budgets: [Daily] }
})

const Workflows = Layer.mergeAll(
  WorkflowsApi.layer([PlanTrip, ReturnBag]),
  OversightApi.layer({ agents: app.agents, workflows: [PlanTrip], permission: IsStaff, causes: true }),
  FiringLive
).pipe(
  Layer.provide([WorkflowStore.layerMemory, ResolverLive, app.authentication!, app.model]),
  Layer.provide(app.layer)
)

const server = ManagedRuntime.make(
  Server.layer(Layer.mergeAll(App.routes(app), Workflows), { port: 0 }).pipe(
    Layer.provide(Layer.succeed(References.MinimumLogLevel, "Error"))
  )
)

afterAll(() => server.dispose().then(() => airline.dispose()))

/** For seeding more rows than requests could make in time. */
export const sql = await airline.runPromise(SqlClient)

export const origin = await server.runPromise(HttpServer.addressFormattedWith(proxy).pipe(Scope.provide(server.scope)))

export const tokenOf = (sub: string): Promise<string> => {
  const role = sub === staffId || sub === colleagueId ? "staff" : "customer"
  return Effect.runPromise(Authentication.signJwt(secret, { sub, role }))
}

/** Calls the API beside the browser. With a body, it is a POST. */
export const api = async (who: string, path: string, body?: object) => {
  const headers = { authorization: `Bearer ${await tokenOf(who)}`, "content-type": "application/json" }
  return (await fetch(origin + path, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) })).json()
}

// The server under load. It tells the script its address over IPC, and then its memory whenever it is asked.
import { Effect, Layer } from "effect"
import { HttpServer } from "effect/http"
import { Agent, PrincipalResolver, Recovery, RunLimits } from "effect-spec-agents/agent"
import { Authentication, RunsApi, Server } from "effect-spec-agents/http"
import { Models } from "effect-spec-agents/models"
import { Store } from "effect-spec-agents/store"
import { Tool } from "effect-spec-agents/tools"

/** In megabytes. The heap is measured after a collection. */
export interface Memory {
  readonly heap: number
  readonly peakRss: number
}

process.on("disconnect", () => process.exit(1))
process.on("message", () => {
  gc!()
  const memory: Memory = {
    heap: process.memoryUsage().heapUsed / 1e6,
    peakRss: (process.resourceUsage().maxRSS * 1024) / 1e6
  }
  process.send!(memory)
})

const Refund = Tool.make("refund", { description: "Refund the last order.", handler: () => Effect.succeed("done") })
const Desk = Agent.make("desk", { tools: [Refund], requireApproval: ["refund"] })

const Routes = Layer.merge(RunsApi.layer([Desk]), Recovery.layer([Desk])).pipe(
  Layer.provide([
    Store.layerConfig(),
    Models.layerConfig,
    RunLimits.layer({ total: Number(process.env["TOTAL"]) }),
    Authentication.layer(({ headers }) => ({ id: headers["x-user"] ?? "", tenantId: headers["x-tenant"] ?? "" })),
    PrincipalResolver.layer((principal) => Effect.succeed({ principal }))
  ])
)

await HttpServer.addressFormattedWith((url) => Effect.sync(() => process.send!(url))).pipe(
  Effect.andThen(Effect.never),
  Effect.provide(Server.layer(Routes, { port: 0 })),
  Effect.runPromise
)

// The ledger app's second agent. Its customers chat on while they wait for the manager, and a routine sets it to work too.
import { Config, Effect, Layer, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Permission, ServiceSpec, SpecRegistry } from "effect-spec-agents"
import {
  Agent,
  listNotifications,
  ListRoutines,
  Notifications,
  PauseRoutine,
  Routines,
  ScheduleRoutine,
  SpecCapability
} from "effect-spec-agents/agent"
import { SpecsApi } from "effect-spec-agents/http"
import { RunContext } from "effect-spec-agents/tools"
import { manager, saver } from "./plan.ts"

const IsManager = Permission.make(({ principal }) => principal.id === manager)

// Nothing here guards against a repeat.
class Credit extends ServiceSpec<Credit>()("credit", {
  description: "Note a credit.",
  presenter: Schema.Struct({ credited: Schema.Boolean }),
  seeds: [RunContext]
})
  .permissions(Permission.SignedIn)
  .approval({ by: IsManager, when: ({ principal }) => principal.id !== saver })
  .service(
    Effect.fnUntraced(function* () {
      const [sql, { runId }] = [yield* SqlClient, yield* RunContext]
      yield* sql`insert into credits values (${runId})`
      return { credited: true }
    })
  ) {}

export const Clerk = Agent.make("clerk", {
  capabilities: [SpecCapability.make(SpecRegistry.make(Credit))],
  exempt: ["credit"]
})

const office = SpecRegistry.make(ScheduleRoutine, ListRoutines, PauseRoutine, listNotifications(IsManager))

export const OfficeRoutes = SpecsApi.layer(office)

const Webhook = Layer.unwrap(
  Effect.map(Config.all({ url: Config.String("WEBHOOK_URL"), secret: Config.Redacted("WEBHOOK_SECRET") }), (hook) =>
    Notifications.layer({
      name: "mailbox",
      link: "https://bank.example.com/console",
      deliver: Notifications.webhook(hook),
      retries: Array.from({ length: 100 }, () => "1 second"),
      timeout: "2 seconds"
    })
  )
)

export const ClerkLive = Layer.mergeAll(Credit.layer, office.layer, Webhook).pipe(
  Layer.provide(Routines.layer({ agents: [Clerk], minInterval: "1 second" }))
)

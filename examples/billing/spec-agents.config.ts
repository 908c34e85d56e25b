import { Config, Effect, Layer, Option } from "effect"
import { CursorKey } from "effect-spec-agents"
import { App } from "effect-spec-agents/app"
import { Models } from "effect-spec-agents/models"
import { Store } from "effect-spec-agents/store"
import { IsManager } from "./src/Access.ts"
import * as Billing from "./src/Billing.ts"
import { Payments } from "./src/Payments.ts"
import { PendingRefundsJob } from "./src/PendingRefunds.ts"
import { script } from "./src/Script.ts"
import { AuthenticationLive } from "./src/SignIn.ts"
import { StandInProvider } from "./src/StandInProvider.ts"

const PaymentsLive = Layer.unwrap(
  Effect.gen(function* () {
    const url = yield* Config.option(Config.String("PAYMENTS_URL"))
    if (Option.isSome(url)) return Payments.layer(url.value)
    return StandInProvider.layer(() => console.error("PAYMENTS_URL is not set, so a stand-in took this refund."))
  })
)

const CursorsLive = Layer.unwrap(
  Effect.map(
    Config.option(Config.Redacted("CURSOR_SECRET")),
    Option.match({ onSome: CursorKey.layer, onNone: () => CursorKey.layerRandom })
  )
)

export default App.make({
  specs: Billing.specs,
  agents: [Billing.Assistant, Billing.Planner],
  layer: PendingRefundsJob.pipe(
    Layer.provideMerge(Billing.layer),
    Layer.provideMerge([Store.layerConfig(), PaymentsLive, CursorsLive])
  ),
  model: process.env.MODEL ? Models.layerConfig : script().layer,
  authentication: AuthenticationLive,
  http: { title: "Billing" },
  mcp: { name: "billing" },
  audit: { permission: IsManager },
  oversight: { permission: IsManager },
  spend: { permission: IsManager, budgets: [Billing.Allowance] }
})

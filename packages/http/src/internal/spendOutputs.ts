import * as Schema from "effect/Schema"
import { Presenter } from "effect-spec-agents"
import type { UsageTracker } from "effect-spec-agents/agent"

// What the spend routes answer with.

const Usage = Schema.Struct({
  inputTokens: Schema.Finite,
  cacheReadTokens: Schema.Finite,
  cacheWriteTokens: Schema.Finite,
  outputTokens: Schema.Finite
})

const dimension = Schema.optionalKey(Schema.String)

export const TotalOut = Schema.Struct({
  day: dimension,
  model: dimension,
  agent: dimension,
  run: dimension,
  principal: dimension,
  calls: Schema.Int,
  unpricedCalls: Schema.Int,
  usage: Usage,
  usd: Schema.Finite
})

export const RunCostOut = Presenter.make(
  Schema.Struct({
    runId: Schema.String,
    usage: Usage,
    usd: Schema.NullOr(Schema.Finite),
    calls: Schema.Array(
      Schema.Struct({
        step: Schema.Int,
        provider: Schema.String,
        model: Schema.String,
        status: Schema.Literals(["reserved", "estimated", "reported"]),
        usage: Usage,
        usd: Schema.NullOr(Schema.Finite),
        createdAt: Schema.Date
      })
    )
  }),
  (cost: UsageTracker.RunCost) => ({
    ...cost,
    calls: cost.calls.map((call) => ({ ...call, createdAt: new Date(call.createdAt) }))
  })
)

export const BudgetOut = Schema.Struct({
  name: Schema.String,
  unit: Schema.Literals(["usd", "tokens"]),
  limit: Schema.Finite,
  per: Schema.Literals(["run", "conversation", "principal", "tenant", "global", "key"]),
  period: Schema.Literals(["day", "month", "forever"]),
  use: Schema.NullOr(Schema.Struct({ spent: Schema.Finite, reserved: Schema.Finite, remaining: Schema.Finite }))
})

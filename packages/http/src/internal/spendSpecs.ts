import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type PageSource, Paging, Permission, Presenter, SelectorSpec, SpecRegistry } from "effect-spec-agents"
import { AgentStore, type BudgetGate, type SpendTotal, UsageTracker } from "effect-spec-agents/agent"

const Usage = Schema.Struct({
  inputTokens: Schema.Finite,
  cacheReadTokens: Schema.Finite,
  cacheWriteTokens: Schema.Finite,
  outputTokens: Schema.Finite
})

const dimension = Schema.optionalKey(Schema.String)

const TotalOut = Schema.Struct({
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

const RunCostOut = Presenter.make(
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

const BudgetOut = Schema.Struct({
  name: Schema.String,
  unit: Schema.Literals(["usd", "tokens"]),
  limit: Schema.Finite,
  per: Schema.Literals(["run", "conversation", "principal", "tenant", "global", "key"]),
  period: Schema.Literals(["day", "month", "forever"]),
  use: Schema.NullOr(Schema.Struct({ spent: Schema.Finite, reserved: Schema.Finite, remaining: Schema.Finite }))
})

const scope = Schema.optionalKey(
  Schema.Literals(["own", "tenant"]).annotate({ description: 'Whose to show. "own" unless set.' })
)

/** The specs behind `SpendApi`. */
export const spendSpecs = (budgets: ReadonlyArray<BudgetGate.Budget>, readsTenant: Permission.PermissionCheck) => {
  const OwnOrPermitted = Permission.anyOf(
    Permission.make<{ readonly scope?: string }>(({ args }) => args.scope !== "tenant", "asks for their own"),
    readsTenant
  )

  class ListSpend extends SelectorSpec<ListSpend>()("list_spend", {
    kind: "list",
    description: "What model calls have cost, in sums.",
    route: { method: "GET", path: "/spend" },
    reads: {
      by: Schema.optionalKey(Schema.Array(Schema.Literals(["day", "model", "agent", "run", "principal"]))),
      since: Schema.optionalKey(Schema.Date),
      until: Schema.optionalKey(Schema.Date),
      scope
    },
    presenter: TotalOut
  })
    .selector(({ by = ["day", "model", "agent"], since, until, scope }) =>
      AgentStore.use(({ spend }) => spend.totals({ by, scope, since: since?.getTime(), until: until?.getTime() })).pipe(
        Effect.catchTag("StoreError", Effect.die),
        Effect.map(({ count, slice }): PageSource<SpendTotal> => ({
          count: Effect.orDie(count),
          slice: (part) => Effect.orDie(slice(part))
        }))
      )
    )
    .permissions(OwnOrPermitted) {}

  class GetRunCost extends SelectorSpec<GetRunCost>()("get_run_cost", {
    kind: "one",
    description: "What one of your runs has cost, call by call.",
    route: { method: "GET", path: "/runs/:id/cost" },
    reads: { id: Schema.String },
    presenter: RunCostOut
  })
    .selector(({ id }) => Effect.catchTag(UsageTracker.ofRun(id), "StoreError", Effect.die))
    .permissions(Permission.SignedIn) {}

  class ListBudgets extends SelectorSpec<ListBudgets>()("list_budgets", {
    kind: "list",
    description: "The budgets, with what is used of each in its current period.",
    route: { method: "GET", path: "/budgets" },
    reads: { runId: Schema.optionalKey(Schema.String), scope },
    presenter: BudgetOut
  })
    .selector(({ runId, scope }, { principal }) => {
      const isShown = ({ per }: BudgetGate.Budget) => {
        if (per === "principal") return true
        if (per === "run" || per === "conversation") return runId !== undefined
        // A global budget's use is other tenants' too.
        return scope === "tenant" && (per !== "global" || !principal.tenantId)
      }
      const rowOf = (budget: BudgetGate.Budget) =>
        Effect.map(isShown(budget) ? UsageTracker.ofBudget(budget, runId) : Effect.succeed(null), (use) => ({
          ...budget,
          per: typeof budget.per === "string" ? budget.per : ("key" as const),
          use
        }))
      return Effect.forEach(budgets, rowOf).pipe(
        Effect.map((rows) => Paging.fromArray(rows)),
        Effect.catchTag("StoreError", Effect.die)
      )
    })
    .permissions(OwnOrPermitted) {}

  return SpecRegistry.make(ListSpend, GetRunCost, ListBudgets)
}

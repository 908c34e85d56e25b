import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import {
  type CurrentPrincipal,
  type Declaration,
  type KernelError,
  Paging,
  Permission,
  type PermissionCheck,
  Presenter,
  SelectorSpec
} from "effect-spec-agents"
import { Usage } from "effect-spec-agents/tools"
import { AgentStore } from "../AgentStore.ts"
import * as BudgetGate from "../BudgetGate.ts"
import { personalAccounts, scaleOf } from "../internal/budget/budgets.ts"
import { type DeclaredBy, orInternal, pages } from "./storeSpecs.ts"
import { Spend, SpendDimension, SpendTotal } from "../records/SpendRepository.ts"
import * as UsageTracker from "../UsageTracker.ts"

const RunCostOut = Presenter.make(
  Schema.Struct({
    runId: Schema.String,
    usage: Usage,
    usd: Schema.NullOr(Schema.Finite),
    calls: Schema.Array(
      Schema.Struct({
        ...Struct.pick(Spend.fields, ["step", "provider", "model", "status", "usage", "usd"]),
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
  use: Schema.NullOr(Schema.Struct({ spent: Schema.Finite, reserved: Schema.Finite, remaining: Schema.Finite })),
  people: Schema.optionalKey(
    Schema.Array(Schema.Struct({ id: Schema.String, used: Schema.Finite, atLimit: Schema.Boolean })).annotate({
      description: "For a tenant and a budget per principal: those whom it has refused, then those who used most."
    })
  )
})

const mostPeople = 100

const peopleUnder = Effect.fnUntraced(function* (budget: BudgetGate.Budget, tenantId: string) {
  const accounts = personalAccounts(budget, tenantId, yield* Clock.currentTimeMillis)
  const standings = yield* (yield* AgentStore).spend.fullest(accounts, mostPeople)
  return standings.map(({ ownerId, used, isReached }) => ({
    id: ownerId,
    used: used / scaleOf(budget),
    atLimit: isReached || used >= accounts.limit
  }))
}, orInternal)

const scope = Schema.optionalKey(
  Schema.Literals(["own", "tenant"]).annotate({ description: 'Whose to show. "own" unless set.' })
)

/** Who may see their whole tenant's figures. Everyone may see their own. */
export type SpendPermission<R> = PermissionCheck<unknown, unknown, KernelError, R>

const AsksForOwn = Permission.make<{ readonly scope?: string }>(
  ({ args }) => args.scope !== "tenant",
  "asks for their own"
)

/** The spec that sums model calls. */
export interface ListSpend {
  readonly _: unique symbol
}

const totals = SelectorSpec<ListSpend>()("list_spend", {
  kind: "list",
  description: "What model calls have cost, in sums.",
  reads: {
    by: Schema.optionalKey(Schema.Array(SpendDimension)),
    since: Schema.optionalKey(Schema.Date),
    until: Schema.optionalKey(Schema.Date),
    scope
  },
  presenter: SpendTotal
}).selector(({ by = ["day", "model", "agent"], since, until, scope }) =>
  pages(AgentStore.use(({ spend }) => spend.totals({ by, scope, since: since?.getTime(), until: until?.getTime() })))
)

/** Makes the spec `list_spend`. */
export const listSpend = <R = never>(
  permission: SpendPermission<R>
): Declaration.Built<DeclaredBy<typeof totals>, SpendTotal, AgentStore | R, CurrentPrincipal> =>
  totals.permissions(Permission.anyOf(AsksForOwn, permission))

export class GetRunCost extends SelectorSpec<GetRunCost>()("get_run_cost", {
  kind: "one",
  description: "What one of your runs has cost, call by call.",
  reads: { id: Schema.String },
  presenter: RunCostOut
})
  .selector(({ id }) => orInternal(UsageTracker.ofRun(id)))
  .permissions(Permission.SignedIn) {}

/** The spec that lists the budgets of `BudgetGate.layer`. */
export interface ListBudgets {
  readonly _: unique symbol
}

const budgets = SelectorSpec<ListBudgets>()("list_budgets", {
  kind: "list",
  description: "The budgets, with what is used of each in its current period.",
  reads: { runId: Schema.optionalKey(Schema.String), scope },
  presenter: BudgetOut
}).selector(
  Effect.fnUntraced(function* ({ runId, scope }, { principal }) {
    const isShown = ({ per }: BudgetGate.Budget) => {
      if (per === "principal") return true
      if (per === "run" || per === "conversation") return runId !== undefined
      // A global budget's use is other tenants' too.
      return scope === "tenant" && (per !== "global" || !principal.tenantId)
    }
    const rows: Array<typeof BudgetOut.Type> = []
    for (const budget of yield* BudgetGate.current) {
      const use = isShown(budget) ? yield* orInternal(UsageTracker.ofBudget(budget, runId)) : null
      const listsPeople = scope === "tenant" && budget.per === "principal"
      const people = listsPeople && { people: yield* peopleUnder(budget, principal.tenantId ?? "") }
      rows.push({ ...budget, per: typeof budget.per === "string" ? budget.per : "key", use, ...people })
    }
    return Paging.fromArray(rows)
  })
)

/** Makes the spec `list_budgets`. */
export const listBudgets = <R = never>(
  permission: SpendPermission<R>
): Declaration.Built<DeclaredBy<typeof budgets>, typeof BudgetOut.Type, AgentStore | R, CurrentPrincipal> =>
  budgets.permissions(Permission.anyOf(AsksForOwn, permission))

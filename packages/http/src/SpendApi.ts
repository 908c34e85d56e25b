import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import {
  type CallContext,
  type CurrentPrincipal,
  type KernelError,
  Mount,
  type PageSource,
  Paging,
  Permission,
  type PermissionCheck,
  SelectorSpec,
  SpecRegistry
} from "effect-spec-agents"
import { AgentStore, BudgetGate, type SpendTotal, UsageTracker } from "effect-spec-agents/agent"
import type { Authentication } from "./Authentication.ts"
import { mountServices } from "./internal/caller.ts"
import * as SpecHandler from "./internal/specHandler.ts"
import { BudgetOut, RunCostOut, TotalOut } from "./internal/spendOutputs.ts"

export interface Options<R> {
  /** Who may see their whole tenant's figures. Nobody unless set. */
  readonly permission?: PermissionCheck<unknown, unknown, KernelError, R> | undefined
  /** The agents' own budgets, which `GET /budgets` lists after those of `BudgetGate.layer`. */
  readonly budgets?: ReadonlyArray<BudgetGate.Budget> | undefined
}

const scope = Schema.optionalKey(
  Schema.Literals(["own", "tenant"]).annotate({ description: 'Whose to show. "own" unless set.' })
)

const spendSpecs = (budgets: ReadonlyArray<BudgetGate.Budget>, readsTenant: PermissionCheck) => {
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

const Nobody = Permission.make(() => false, "nobody")

/** `GET /spend`, `GET /runs/:id/cost` and `GET /budgets`: the caller's own figures, or with `scope=tenant` the tenant's. */
export const layer = <R = never>({ permission = Nobody, budgets = [] }: Options<R> = {}): NoInfer<
  Layer.Layer<
    never,
    never,
    HttpRouter.HttpRouter | AgentStore | Authentication | Exclude<R, CurrentPrincipal | CallContext>
  >
> => {
  const routes = Effect.fnUntraced(function* (registry: ReturnType<typeof spendSpecs>) {
    const { call } = yield* SpecHandler.make(registry, yield* Mount.make(registry, "http"))
    const [router, services] = [yield* HttpRouter.HttpRouter, yield* mountServices<never>()]
    for (const { name, route } of registry.specs.map((spec) => spec.definition)) {
      yield* router.add("GET", route!.path, (request) =>
        Effect.flatMap(HttpRouter.params, (params) => Effect.provideContext(call(request, name, params), services))
      )
    }
  })
  return Layer.unwrap(
    Effect.map(BudgetGate.current, (ambient) => {
      // The permission's needs are in the signature, and reach it with the specs' Layer.
      const registry = spendSpecs([...new Set([...ambient, ...budgets])], permission as PermissionCheck)
      return Layer.provide(Layer.effectDiscard(routes(registry)), registry.layer)
    })
  )
}

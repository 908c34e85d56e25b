import * as Layer from "effect/Layer"
import { Permission } from "effect-spec-agents"
import { BudgetGate, GetRunCost, listBudgets, listSpend, type SpendPermission } from "effect-spec-agents/agent"
import { specRoutes, type StoreRoutes } from "./internal/routes.ts"

export interface Options<R> {
  /** Who may see their whole tenant's figures. Nobody unless set. */
  readonly permission?: SpendPermission<R> | undefined
  /** The agents' own budgets, which `GET /budgets` lists after those of `BudgetGate.layer`. */
  readonly budgets?: ReadonlyArray<BudgetGate.Budget> | undefined
}

const Nobody = Permission.make(() => false, "nobody")

/** `GET /spend`, `GET /runs/:id/cost` and `GET /budgets`: the caller's own figures, or with `scope=tenant` the tenant's. */
export const layer = <R = never>({ permission = Nobody, budgets = [] }: Options<R> = {}): NoInfer<StoreRoutes<R>> =>
  specRoutes({
    "/spend": listSpend(permission),
    "/runs/:id/cost": GetRunCost,
    "/budgets": listBudgets(permission)
  }).pipe(Layer.provide(BudgetGate.layer(...budgets)))

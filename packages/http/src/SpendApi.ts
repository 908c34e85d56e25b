import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import * as Layer from "effect/Layer"
import {
  type CallContext,
  type CurrentPrincipal,
  type KernelError,
  Mount,
  Permission,
  type PermissionCheck
} from "effect-spec-agents"
import type { AgentStore, BudgetGate } from "effect-spec-agents/agent"
import type { Authentication } from "./Authentication.ts"
import { mountServices } from "./internal/caller.ts"
import * as SpecHandler from "./internal/specHandler.ts"
import { spendSpecs } from "./internal/spendSpecs.ts"

export interface Options<R> {
  /** Who may see their whole tenant's figures. Nobody unless set. */
  readonly permission?: PermissionCheck<unknown, unknown, KernelError, R> | undefined
  /** The budgets that `GET /budgets` lists. */
  readonly budgets?: ReadonlyArray<BudgetGate.Budget> | undefined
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
  // The permission's needs are in the signature, and reach it with the specs' Layer.
  const registry = spendSpecs(budgets, permission as PermissionCheck)
  const routes = Effect.gen(function* () {
    const { call } = yield* SpecHandler.make(registry, yield* Mount.make(registry, "http"))
    const [router, services] = [yield* HttpRouter.HttpRouter, yield* mountServices<never>()]
    for (const { name, route } of registry.specs.map((spec) => spec.definition)) {
      yield* router.add("GET", route!.path, (request) =>
        Effect.flatMap(HttpRouter.params, (params) => Effect.provideContext(call(request, name, params), services))
      )
    }
  })
  return Layer.provide(Layer.effectDiscard(routes), registry.layer)
}

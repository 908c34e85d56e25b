import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import * as Layer from "effect/Layer"
import { type CallContext, type CurrentPrincipal, Mount, SpecRegistry } from "effect-spec-agents"
import { type AgentStore, type AuditPermission, listAudit } from "effect-spec-agents/agent"
import type { Authentication } from "./Authentication.ts"
import { mountServices } from "./internal/caller.ts"
import * as SpecHandler from "./internal/specHandler.ts"

export interface Options<R> {
  /** Who may read their tenant's records. There is no default. */
  readonly permission: AuditPermission<R>
}

/** `GET /audit`: a page of the caller's tenant's audit records, newest first. The query string holds the filters. */
export const layer = <R = never>({
  permission
}: Options<R>): NoInfer<
  Layer.Layer<
    never,
    never,
    HttpRouter.HttpRouter | AgentStore | Authentication | Exclude<R, CurrentPrincipal | CallContext>
  >
> => {
  // The permission's needs are in the signature, and reach it with the spec's Layer.
  const spec = listAudit(permission as AuditPermission<never>)
  const registry = SpecRegistry.make(spec)
  return Layer.effectDiscard(
    Effect.gen(function* () {
      const { call } = yield* SpecHandler.make(registry, yield* Mount.make(registry, "http"))
      const [router, services] = [yield* HttpRouter.HttpRouter, yield* mountServices<never>()]
      yield* router.add("GET", "/audit", (request) =>
        Effect.provideContext(call(request, spec.definition.name), services)
      )
    })
  ).pipe(Layer.provide(spec.layer))
}

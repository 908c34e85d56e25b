import { Clock } from "effect/Clock"
import * as Context from "effect/Context"
import * as Layer from "effect/Layer"
import * as References from "effect/References"
import { Scope } from "effect/Scope"
import { ParentSpan } from "effect/Tracer"
import { CallContext, CurrentOrigin } from "../../CallContext.ts"
import { Principal } from "../../Principal.ts"
import { Progress } from "../../Progress.ts"
import { Rehearsing } from "./rehearsing.ts"
import { Secured } from "../sql/security.ts"

/** What belongs to a call, even if it happened to be around when the Layer was built. */
const perCall: ReadonlyArray<Context.Key<unknown, unknown>> = [
  Principal,
  CallContext,
  CurrentOrigin,
  Progress,
  Rehearsing,
  Secured,
  Scope,
  ParentSpan,
  Clock,
  Layer.CurrentMemoMap,
  ...(Object.values(References) as ReadonlyArray<unknown>).filter(Context.isKey)
]

/** The services that may outlive a call. */
export const withoutCall: (context: Context.Context<never>) => Context.Context<never> = Context.omit(...perCall)

/** Past this many services, one copy of the whole context is cheaper than an addition for each. */
const few = 4

/**
 * Lays long-lived services over a call's context, as `Context.merge` does. Most are there already, since a call mostly
 * runs under the Layer that gave them, and to see that takes no copy.
 */
export const overlay = (
  services: Context.Context<never>
): ((context: Context.Context<never>) => Context.Context<never>) => {
  const entries = Array.from(services.mapUnsafe, ([name, service]) => ({ key: Context.Service(name), service }))
  return (context) => {
    let [laid, added] = [context, 0]
    for (const { key, service } of entries) {
      if (service !== undefined && Context.getOrUndefined(context, key) === service) continue
      if (++added > few) return Context.merge(context, services)
      laid = Context.add(laid, key, service)
    }
    return laid
  }
}

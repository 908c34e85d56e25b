import * as Effect from "effect/Effect"
import { CallContext, type CurrentPrincipal, Principal } from "effect-spec-agents"
import type { ServedRoutes } from "#http"
import type { Feature } from "../CatalogSpecs.ts"

/** The route that stands for each feature, with the arguments that the console first asks it with. */
const routesOf = ({ id }: Principal): ReadonlyArray<readonly [Feature, string, object?]> => [
  ["runs", "/conversations"],
  ["approvals", "/approvals"],
  ["memory", "/memory"],
  ["spend", "/spend"],
  ["tenant_spend", "/spend", { scope: "tenant" }],
  ["audit", "/audit"],
  ["own_audit", "/audit", { ownerId: id }],
  ["oversight", "/oversight/conversations"],
  ["workflow_oversight", "/oversight/executions"],
  ["notifications", "/notifications"]
]

/** What is served beside the console, and lets the principal in. */
export const featuresOf: (
  served: ServedRoutes["Service"]
) => Effect.Effect<ReadonlyArray<Feature>, never, CurrentPrincipal | CallContext> = Effect.fnUntraced(
  function* (served) {
    const call = yield* CallContext
    const open = yield* Effect.filter(
      routesOf(yield* Principal),
      ([, path, args = {}]) => served.get(path)?.(args, call) ?? Effect.succeed(false)
    )
    return open.map(([feature]) => feature)
  }
)

import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Call, CurrentPrincipal } from "effect-spec-agents"

/** Whether the principal would be let in with these arguments. Nothing is read, and nothing is audited. */
export type Admits = (
  args: object,
  origin: Pick<Call, "ipAddress" | "request">
) => Effect.Effect<boolean, never, CurrentPrincipal>

/**
 * The host's `GET` routes by path, so that the console can offer a person only what they may use. Layers that are built
 * together share one, as they share their router.
 */
export class ServedRoutes extends Context.Service<ServedRoutes, Map<string, Admits>>()(
  "effect-spec-agents/ServedRoutes"
) {
  static readonly layer: Layer.Layer<ServedRoutes> = Layer.sync(ServedRoutes, () => new Map())
}

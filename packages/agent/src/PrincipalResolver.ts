import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { Principal } from "effect-spec-agents"
import { attempt, type Outcome } from "#kernel"

/** Someone whose work goes on without a request of theirs, as they stand now. */
export interface Resolved {
  readonly principal: Principal
  /** The per-call services that a request of theirs would have brought. */
  readonly seeds?: Context.Context<never> | undefined
  /** The `state` of their `AgentDeps`. */
  readonly state?: unknown
}

/** All that is stored of a principal. */
export type PrincipalId = Pick<Principal, "id" | "tenantId">

/** The resolver could not say who someone is. Their work waits, and it is asked again. */
export class ResolveError extends Schema.TaggedError<ResolveError>()("ResolveError", {
  message: Schema.String,
  cause: Schema.optionalKey(Schema.Defect())
}) {}

/**
 * Looks up the owner of a run or workflow that goes on by itself. Roles are never stored, so this is their only source.
 *
 * ```ts
 * const Resolver = PrincipalResolver.layer(({ id }) => Effect.succeed({ principal: { id, role: roles[id] } }))
 * ```
 */
export class PrincipalResolver extends Context.Service<
  PrincipalResolver,
  {
    /** Gives `undefined` for someone who is gone. */
    readonly resolve: (who: PrincipalId) => Effect.Effect<Resolved | undefined, ResolveError>
  }
>()("effect-spec-agents/PrincipalResolver") {
  /**
   * ```ts
   * PrincipalResolver.layer(({ id }) => Effect.map(findUser(id), (user) => user && { principal: user }))
   * ```
   */
  static layer<E = never, R = never>(
    lookUp: (who: PrincipalId) => Outcome<Resolved | undefined, E, R>
  ): Layer.Layer<PrincipalResolver, never, R> {
    return Layer.effect(
      PrincipalResolver,
      Effect.map(Effect.context<R>(), (services) => ({
        resolve: Effect.fnUntraced(function* ({ id, tenantId }) {
          const found = yield* attempt(() => lookUp(tenantId ? { id, tenantId } : { id })).pipe(
            Effect.provideContext(services),
            Effect.mapError((cause) => new ResolveError({ message: `The resolver failed to look up "${id}".`, cause }))
          )
          if (!found) return undefined
          const { principal } = found
          if (Principal.isSignedIn(principal) && principal.id === id && (principal.tenantId || "") === (tenantId || ""))
            return found
          const message = `Asked for "${id}", the resolver gave another principal. Keep the id and tenantId that it is given.`
          return yield* new ResolveError({ message })
        })
      }))
    )
  }
}

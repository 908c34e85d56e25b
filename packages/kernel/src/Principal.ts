import * as Context from "effect/Context"
import * as Layer from "effect/Layer"

/**
 * Who is calling. An app adds its own attributes, and may type them by augmenting this interface:
 *
 * ```ts
 * declare module "effect-spec-agents" {
 *   interface Principal { readonly role?: "customer" | "staff" }
 * }
 * ```
 */
export interface Principal {
  readonly id: string
  readonly tenantId?: string | undefined
  readonly [attribute: string]: unknown
}

/** The service's identity, apart from its value, so that no app type with an `id` can stand in for it. */
export interface CurrentPrincipal {
  readonly _: unique symbol
}

const key = Context.Service<CurrentPrincipal, Principal>("effect-spec-agents/Principal")

/**
 * The caller, as a per-call service.
 *
 * ```ts
 * CancelOrder.dispatch({ id: "o1" }).pipe(Effect.provide(Principal.layer({ id: "ada" })))
 * ```
 */
export const Principal: Context.Service<CurrentPrincipal, Principal> & {
  readonly layer: (principal: Principal) => Layer.Layer<CurrentPrincipal>
  /** A caller who has not signed in. Only `Unrestricted` specs answer it. */
  readonly anonymous: Principal
  readonly isSignedIn: (principal: Principal | undefined) => boolean
} = Object.assign(key, {
  layer: (principal: Principal) => Layer.succeed(key, principal),
  anonymous: Object.freeze({ id: "" }) as Principal,
  isSignedIn: (principal: Principal | undefined) => typeof principal?.id === "string" && principal.id !== ""
})

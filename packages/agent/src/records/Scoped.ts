import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type CurrentPrincipal, NotPermitted, Principal } from "effect-spec-agents"
import type { Owner } from "./Records.ts"

/** The store could not be reached or used. */
export class StoreError extends Schema.TaggedError<StoreError>()("StoreError", {
  message: Schema.String,
  cause: Schema.optionalKey(Schema.Defect())
}) {}

/** Whose records a principal's are. */
export const ownerOf = ({ tenantId, id }: Principal): Owner => ({ tenantId: tenantId ?? "", id })

/** The owner that every query is scoped to. */
export const currentOwner: Effect.Effect<Owner, NotPermitted, CurrentPrincipal> = Effect.contextWith(
  (context: Context.Context<never>): Effect.Effect<Owner, NotPermitted> => {
    const principal = Context.getOrUndefined(context, Principal) ?? Principal.anonymous
    return Principal.isSignedIn(principal) ? Effect.succeed(ownerOf(principal)) : NotPermitted.signIn()
  }
)

/** An operation on the principal's own records. Another owner's id looks like a missing one. */
export type Scoped<A, E = never> = Effect.Effect<A, E | NotPermitted | StoreError, CurrentPrincipal>

/** Runs it on the records of another owner in the principal's tenant. The caller decides who may. */
export const asOwner = <A, E>(id: string, operation: Scoped<A, E>): Scoped<A, E> =>
  Effect.flatMap(currentOwner, ({ tenantId }) => Effect.provideService(operation, Principal, { id, tenantId }))

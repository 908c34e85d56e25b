import * as Effect from "effect/Effect"
import type { KernelError } from "./Errors.ts"
import type { AnySpec, CallServices } from "./Spec.ts"

/** How far a call to the outside has come. */
export type IntentState = "pending" | "settled" | "refused"

/**
 * Completes an intent whose caller never came back: makes its outside call under its key, and settles it. It is for
 * the app's own jobs, so it asks no permission and presents nothing. It fails as the call would have.
 */
export const completeIntent = <S extends AnySpec>(
  spec: S,
  key: string
): Effect.Effect<void, KernelError | S["~types"]["error"], CallServices<S>> =>
  Effect.flatMap(spec, (service) => service["~dispatcher"].completeIntent(key))

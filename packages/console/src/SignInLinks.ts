import type * as Effect from "effect/Effect"
import { Offered, type SignIn } from "./internal/signIns.ts"

export type { SignIn }

/** For development: call it in a Layer, and `spec-agents serve` prints a link with this token once it has an address. */
export const offer = (signIn: SignIn): Effect.Effect<void> => Offered.useSync((offered) => void offered?.push(signIn))

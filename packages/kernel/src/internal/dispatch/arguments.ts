import * as Effect from "effect/Effect"
import type { Decoded } from "../../Arguments.ts"
import { NotPermitted, type ServiceValidationError } from "../../Errors.ts"
import { type Args, serverArgumentsOf } from "../declaration/draft.ts"
import { isStranger } from "./checks.ts"
import type { Dispatch } from "./dispatch.ts"

/** Applies the server arguments and decodes the rest. No failure of `use` quotes a secret among them. */
export const withArguments = <A, E>(
  { draft, signature: { input }, caller, raw, options }: Dispatch,
  use: (decoded: Decoded<Args>) => Effect.Effect<A, E>
): Effect.Effect<A, E | ServiceValidationError | NotPermitted> =>
  Effect.suspend(() => {
    // Bound values mostly come from the principal, so without one the cure is to sign in.
    if ((draft.serverArguments?.bound || options.serverArguments?.bound) && isStranger(draft, caller))
      return Effect.fail(NotPermitted.signIn())
    const server = serverArgumentsOf(draft, caller, options.serverArguments)
    return input.conceal(Effect.flatMap(input.read(raw, server), use), raw, server)
  })

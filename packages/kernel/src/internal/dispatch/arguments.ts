import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import type { Decoded } from "../../Arguments.ts"
import { NotPermitted, type ServiceValidationError } from "../../Errors.ts"
import type { ServerArguments } from "../../ServerArguments.ts"
import { type Args, serverArgumentsOf } from "../declaration/draft.ts"
import { isStranger } from "./checks.ts"
import type { Dispatch } from "./dispatch.ts"
import type { AppFailure } from "./failures.ts"
import { attempt } from "./outcome.ts"

/** The server arguments of this call, with the values that its spec binds. */
export const serverArgumentsFor = ({
  draft,
  caller,
  options
}: Dispatch): Effect.Effect<ServerArguments | undefined, AppFailure> => {
  if (!draft.serverArguments) return Effect.succeed(options.serverArguments)
  const values = Record.map(draft.serverArguments.bound ?? {}, (value) =>
    attempt<unknown, AppFailure>(() => value(caller))
  )
  return Effect.map(Effect.all(values), (bound) => serverArgumentsOf(draft, options.serverArguments, bound))
}

/** Applies the server arguments and decodes the rest. No failure of `use` quotes a secret among them. */
export const withArguments = <A, E>(
  call: Dispatch,
  use: (decoded: Decoded<Args>) => Effect.Effect<A, E>
): Effect.Effect<A, E | ServiceValidationError | NotPermitted | AppFailure> => {
  const {
    draft,
    signature: { input },
    caller,
    raw,
    options
  } = call
  // Bound values mostly come from the principal, so without one the cure is to sign in.
  if ((draft.serverArguments?.bound || options.serverArguments?.bound) && isStranger(draft, caller))
    return Effect.fail(NotPermitted.signIn())
  return Effect.flatMap(serverArgumentsFor(call), (server) =>
    input.conceal(Effect.flatMap(input.read(raw, server), use), raw, server)
  )
}

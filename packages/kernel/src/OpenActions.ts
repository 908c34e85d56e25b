import * as Effect from "effect/Effect"
import { CallContext } from "./CallContext.ts"
import { NotPermitted, PreconditionFailed } from "./Errors.ts"
import { draftOf } from "./internal/declaration/builder.ts"
import { asking, currentCaller } from "./internal/dispatch/caller.ts"
import { authorizeInstance, authorizeItem, requirePreconditions } from "./internal/dispatch/checks.ts"
import type { AnySpec } from "./Spec.ts"
import type { Transactor } from "./Transactor.ts"

type InstanceOf<S extends AnySpec> = (S extends unknown ? (instance: S["~types"]["instance"]) => void : never) extends (
  instance: infer Instance
) => void
  ? Instance
  : never

/**
 * The names of the specs whose permissions and preconditions this row passes, for the current principal, now.
 * Checks that look at arguments see `args`. Use it in a presenter.
 */
export const openActions = <S extends AnySpec>(
  specs: ReadonlyArray<S>,
  instance: InstanceOf<S>,
  args: Readonly<Record<string, unknown>> = {}
): Effect.Effect<ReadonlyArray<string>, never, Exclude<S["~types"]["services" | "perCall"], Transactor>> =>
  Effect.flatMap(currentCaller("openActions"), ({ principal, call: outer }) =>
    Effect.filter(specs.map(draftOf), (draft) => {
      const call = { ...outer, action: draft.name }
      return asking(authorizeItem(draft, { principal, call }, args)).pipe(
        Effect.flatMap((item) => authorizeInstance(item, instance)),
        Effect.andThen(requirePreconditions(draft, { principal, call, args, instance })),
        Effect.as(true),
        Effect.catch((error) =>
          error instanceof NotPermitted || error instanceof PreconditionFailed
            ? Effect.succeed(false)
            : Effect.die(error)
        ),
        Effect.provideService(CallContext, call)
      )
    })
  ).pipe(Effect.map((open) => open.map(({ name }) => name)))

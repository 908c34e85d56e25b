import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { ArgumentLimits } from "../../ArgumentLimits.ts"
import type { Caller } from "../../CallContext.ts"
import type { DispatchOptions } from "../../DispatchOptions.ts"
import { toJsonValue } from "../../JsonValue.ts"
import type { Draft } from "../declaration/draft.ts"
import { digestOf } from "../digest.ts"
import { exceededLimit } from "../schema/measure.ts"
import { isOutcomeUnknown } from "./failures.ts"
import { NestedKeys } from "./nesting.ts"

const isOpenEnded = (cause: Cause.Cause<unknown>) =>
  cause.reasons.some((reason) => !Cause.isFailReason(reason) || isOutcomeUnknown(reason.error))

/**
 * Runs a write under a key of its own, where the one that it was given will not do: a nested write inherits its key,
 * and the key of an intent must be tied to its caller and request, so that nobody can take up another's. Equal writes
 * in one outer call are numbered, so a repeat of that call gives each the same key again.
 */
export const underOwnKey: <A, E>(
  call: { readonly draft: Draft; readonly caller: Caller; readonly raw: unknown; readonly options: DispatchOptions },
  write: (caller: Caller) => Effect.Effect<A, E>
) => Effect.Effect<A, E> = Effect.fnUntraced(function* ({ draft, caller, raw, options }, write) {
  const { principal, call } = caller
  const nested = yield* NestedKeys
  const isNested = nested?.key === call.idempotencyKey && options.call?.idempotencyKey === undefined
  // Arguments past a limit are about to be refused.
  if ((!isNested && !draft.outside) || exceededLimit(raw, yield* ArgumentLimits, [])) return yield* write(caller)

  const first = yield* digestOf(
    principal.tenantId ?? "",
    principal.id,
    draft.name,
    call.idempotencyKey,
    toJsonValue(raw ?? {})
  )
  const taken = isNested ? nested.taken : new Set<string>()
  let idempotencyKey = first
  for (let count = 2; taken.has(idempotencyKey); count++) idempotencyKey = `${first.slice(0, 54)}-${count}`
  taken.add(idempotencyKey)
  // After an unknown outcome, the same write again is a repeat, and needs the same key.
  return yield* Effect.onError(write({ principal, call: { ...call, idempotencyKey } }), (cause) =>
    Effect.sync(() => isOpenEnded(cause) && taken.delete(idempotencyKey))
  )
})

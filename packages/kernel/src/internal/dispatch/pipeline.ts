import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { Decoded } from "../../Arguments.ts"
import type { Args } from "../declaration/draft.ts"
import { withArguments } from "./arguments.ts"
import { admit, authorize, type Permitted } from "./checks.ts"
import type { Dispatch } from "./dispatch.ts"
import type { Failure } from "./failures.ts"
import { passGate, unlessCached } from "./gate.ts"
import { earlierIntent } from "./outside.ts"
import { present } from "./present.ts"
import { serve } from "./serve.ts"
import { atomically, AfterCommit } from "./transaction.ts"

const steps = Effect.fnUntraced(function* (call: Dispatch, decoded: Decoded<Args>, early?: Permitted) {
  const permitted = early ?? (yield* authorize(call, decoded))
  const repeated = call.draft.outside && (yield* earlierIntent(call, permitted))
  if (repeated) return repeated
  const admitted = yield* admit(call, permitted) // lookup, row check, validation, preconditions
  const passed = yield* passGate(call, admitted)
  const served = yield* serve(call, passed) // service, refetch
  return served instanceof AfterCommit ? served : yield* present(call, decoded, served)
})

/** Dispatch. Every surface enters here, and each step needs what the one before it gave. */
export const pipeline = (call: Dispatch): Effect.Effect<Schema.JsonObject, Failure> =>
  withArguments(call, (decoded) =>
    // The permissions come before the transaction. Under row security they need one too, so they share the call's.
    call.security && call.isAtomic
      ? atomically(call, steps(call, decoded))
      : Effect.flatMap(authorize(call, decoded), (permitted) =>
          unlessCached(call, permitted, atomically(call, steps(call, decoded, permitted)))
        )
  )

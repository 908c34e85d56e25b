import * as Effect from "effect/Effect"
import { type CallJournal, Principal } from "effect-spec-agents"
import type { Repositories } from "../Repositories.ts"
import { gatedCall } from "./gatedCall.ts"
import { type Dispatch, keyedCall } from "./keyedCall.ts"
import { orInternal } from "./storeSpecs.ts"

/** The kernel's `CallJournal` on a store. */
export const makeCallJournal =
  (store: Repositories): CallJournal =>
  (call, dispatch) => {
    const { key, principal, spec } = call
    // A stranger owns no records, so it meets the kernel's own gate.
    if (!Principal.isSignedIn(principal) || (!key && spec.definition.approval === undefined)) return dispatch({})
    const asCaller = Effect.provideService(Principal, principal)
    const hooked: Dispatch = ({ gate, beforeCommit }) =>
      dispatch({
        gate: (request) => Effect.orDie(asCaller(gate(request))),
        beforeCommit: beforeCommit && ((output) => Effect.orDie(asCaller(beforeCommit(output))))
      })
    const gated = gatedCall(store, call, hooked)
    return asCaller(orInternal(key ? keyedCall(store, call, key, gated) : gated({ gate: () => Effect.succeed(true) })))
  }

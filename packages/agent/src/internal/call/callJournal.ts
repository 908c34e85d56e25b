import * as Effect from "effect/Effect"
import { type CallJournal, type JournalledCall, Principal } from "effect-spec-agents"
import type { Approval } from "../../records/Records.ts"
import type { Repositories } from "../../records/Repositories.ts"
import { auditedCall } from "./auditedCall.ts"
import { gatedCall } from "./gatedCall.ts"
import { type Dispatch, keyedCall } from "./keyedCall.ts"
import type { LocalHost } from "../process/localHost.ts"
import { orInternal } from "../../specs/storeSpecs.ts"

const withKeyAndApproval =
  (store: Repositories, call: JournalledCall) =>
  (dispatch: Parameters<CallJournal>[1], onApproval: (approval: Approval) => void): ReturnType<CallJournal> => {
    const { key, principal, spec, isDirect } = call
    // A stranger owns no keys or approvals, so it meets the kernel's own gate.
    if (isDirect || !Principal.isSignedIn(principal) || (!key && spec.definition.approval === undefined))
      return dispatch({})
    const asCaller = Effect.provideService(Principal, principal)
    const hooked: Dispatch = ({ gate, beforeCommit, ...host }) =>
      dispatch({
        ...host,
        gate: (request) => Effect.orDie(asCaller(gate(request))),
        beforeCommit: beforeCommit && ((output) => Effect.orDie(asCaller(beforeCommit(output))))
      })
    const gated = gatedCall(store, call, hooked, onApproval)
    return asCaller(orInternal(key ? keyedCall(store, call, key, gated) : gated({ gate: () => Effect.succeed(true) })))
  }

/** The kernel's `CallJournal` on a store. */
export const makeCallJournal =
  (store: Repositories, local: LocalHost): CallJournal =>
  (call, dispatch) =>
    call.spec.definition.kind === "service"
      ? auditedCall(store, local, call, dispatch, withKeyAndApproval(store, call))
      : dispatch({})

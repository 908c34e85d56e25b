import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { ApprovalRequired } from "../../Errors.ts"
import type { Subject } from "../declaration/draft.ts"
import { passes } from "./caller.ts"
import type { Admitted, Permitted } from "./checks.ts"
import type { Dispatch } from "./dispatch.ts"
import type { AppFailure, Failure } from "./failures.ts"
import type { GateRequest } from "./hooks.ts"
import { attempt } from "./outcome.ts"
import { querying } from "./transaction.ts"

/** A call for which the gate has opened. */
export interface Passed {
  readonly admitted: Admitted
  /** Whether it took an approver to open it. */
  readonly isApproved: boolean
}

/** Whose approval these rows need before this caller may go on. */
export const approverNeeded: (
  call: Dispatch,
  subjects: ReadonlyArray<Subject>
) => Effect.Effect<GateRequest["needs"], AppFailure> = Effect.fnUntraced(function* ({ draft, caller }, subjects) {
  if (!draft.approval) return undefined
  const { by, when = () => true, distinct } = draft.approval
  for (const subject of subjects) {
    // Only `false` waives it.
    if ((yield* attempt(() => when(subject))) === false) continue
    return distinct ? "other_approver" : (yield* passes(by, caller)) ? undefined : "approver"
  }
  return undefined
})

/** The host's gate has the say. Without one, a call passes unless it needs an approver. */
export const passGate: (call: Dispatch, admitted: Admitted) => Effect.Effect<Passed, ApprovalRequired | AppFailure> =
  Effect.fnUntraced(function* (call, admitted) {
    const { draft, hooks, transactions } = call
    const { json, fixed } = admitted.decoded
    const needs = draft.approval && (yield* querying(call, approverNeeded(call, admitted.subjects)))
    const isOpen = hooks.gate ? yield* hooks.gate({ arguments: json, fixed, needs }, transactions.connection) : !needs
    return isOpen === true ? { admitted, isApproved: needs !== undefined } : yield* new ApprovalRequired()
  })

/** A host's cache may stand in for a read only where the permissions were granted without a row. */
export const unlessCached = (
  { hooks }: Dispatch,
  permitted: Permitted,
  read: Effect.Effect<Schema.JsonObject, Failure>
): Effect.Effect<Schema.JsonObject, Failure> =>
  hooks.aroundRead && !permitted.items[0]!.rowCheck
    ? hooks.aroundRead({ arguments: permitted.decoded.json, fixed: permitted.decoded.fixed, needs: undefined }, read)
    : read

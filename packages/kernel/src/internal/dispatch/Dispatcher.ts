import type * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { Arguments } from "../../Arguments.ts"
import type { DispatchOptions } from "../../DispatchOptions.ts"
import type { Refusal } from "../../Refusal.ts"
import type { Transactions } from "../../Transactor.ts"
import type { Redaction } from "../schema/redaction.ts"
import type { Change } from "./changes.ts"
import type { Failure } from "./failures.ts"
import type { CallHooks, Rehearsal } from "./hooks.ts"

/** A spec with its long-lived services in place, as a host sees it. Arguments are given as they arrived. */
export interface Dispatcher {
  /** The whole pipeline. The host keeps the call's records, through its hooks. */
  readonly dispatch: (
    raw: unknown,
    options: DispatchOptions,
    hooks: CallHooks
  ) => Effect.Effect<Schema.JsonObject, Failure>
  /** The same for Effect code, whose writes the `Gatekeeper` audits. `check` is given a write's output before it commits. */
  readonly dispatchAudited: (
    raw: unknown,
    options: DispatchOptions,
    check?: (output: Schema.JsonObject) => Effect.Effect<unknown>
  ) => Effect.Effect<Schema.JsonObject, Failure>
  /** Only the arguments that a call would use, as JSON. */
  readonly decode: (raw: unknown, options: DispatchOptions) => Effect.Effect<Schema.JsonObject, Failure>
  /** Only the arguments and the permissions that need no row. */
  readonly authorize: (raw: unknown, options: DispatchOptions) => Effect.Effect<void, Failure>
  /**
   * A write, in a transaction that is rolled back. It calls nothing outside, and leaves no record. It stops at its gate
   * unless `runsService`, which is so for a spec with previews.
   */
  readonly rehearse: (
    raw: unknown,
    options: DispatchOptions,
    runsService?: boolean
  ) => Effect.Effect<Rehearsal, Failure>
  readonly completeIntent: (key: string) => Effect.Effect<void, Failure>
  /** Whether the current principal passes the spec's `approval.by`. */
  readonly mayApprove: Effect.Effect<boolean>
  readonly revise: Arguments<unknown>["revise"]
  /** Why the current principal's call with these decoded arguments would be refused before its gate, if it would. */
  readonly objection: (
    args: Schema.JsonObject,
    fixed: ReadonlyArray<string>,
    call: DispatchOptions["call"]
  ) => Effect.Effect<Refusal["error"] | undefined>
  /** A sealed change, as the current principal may see it. */
  readonly unseal: (sealed: Change) => Effect.Effect<Change>
  /** An output that anyone's agent was given, as the current principal may see it. */
  readonly redact: (output: Schema.Json) => Effect.Effect<Redaction>
  readonly transactions: Transactions
  /** Whether its service is known to write only in its transaction, so that a rollback undoes it. */
  readonly rollsBack: () => boolean
}

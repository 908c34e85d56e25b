import type * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { KernelError } from "../../Errors.ts"
import type { AuditSubject } from "../../AuditSubject.ts"
import type { KeptChange } from "./changes.ts"
import type { Failure } from "./failures.ts"

/** A call that has passed every check and stands at the approval gate. */
export interface GateRequest {
  /** Decoded, as JSON. An approval shows these and is bound to them. */
  readonly arguments: Effect.Effect<Schema.JsonObject>
  /** The names among them that the server bound or withheld. */
  readonly fixed: ReadonlyArray<string>
  /** Set where the spec's own approval stops this caller: who must decide. */
  readonly needs: "approver" | "other_approver" | undefined
}

/**
 * How a host joins one call. The hooks run inside the call's transaction, again if that is retried, so they must not
 * wait for anyone. `connection` stands for that transaction's connection, and is absent where nothing rolls back.
 */
export interface CallHooks<Output = Schema.JsonObject> {
  /** Whether the call may go on. Where it `needs` an approver, say yes only with an approval of this very call. */
  readonly gate?: ((request: GateRequest, connection: object | undefined) => Effect.Effect<boolean>) | undefined
  /** The call is about to do what no rollback undoes. Its transaction commits first, with whatever this stores. */
  readonly onStart?: ((connection: object | undefined) => Effect.Effect<void>) | undefined
  /** A service that no rollback undoes has finished. If the call still fails, only its result is lost. */
  readonly onServed?: Effect.Effect<void> | undefined
  /** Given what the write did, where the spec has previews. To roll it back, fail. */
  readonly onChanges?: ((changes: ReadonlyArray<KeptChange>) => Effect.Effect<void, KernelError>) | undefined
  /** Given each row that the spec names as a subject, when it is found or has been created. It may be given one twice. */
  readonly onSubject?: ((subject: AuditSubject, isCreated: boolean) => void) | undefined
  /** Given the output, to store it beside the write. */
  readonly beforeCommit?: ((output: Output) => Effect.Effect<void>) | undefined
  /**
   * Stands around a selector's lookup, gate and presenter, where the permissions were granted without a row. A cache
   * that answers in place of `read` must put the `request` to the gate itself.
   */
  readonly aroundRead?:
    | ((
        request: GateRequest,
        read: Effect.Effect<Schema.JsonObject, Failure>
      ) => Effect.Effect<Schema.JsonObject, Failure>)
    | undefined
}

/** What a write would do. */
export interface Rehearsal<Output = Schema.JsonObject> {
  /** What the real call would put to the gate, which a rehearsal passes without an approval. */
  readonly request: GateRequest
  readonly changes: ReadonlyArray<KeptChange>
  /** Absent unless the spec has previews: any other stops at its gate. Of a call to the outside, this is the intent. */
  readonly output: Output | undefined
}

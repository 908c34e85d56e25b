import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { Caller } from "./CallContext.ts"
import { ServiceValidationError } from "./Errors.ts"
import type { AnySpec, DispatchHost, Dispatcher } from "./Spec.ts"

/** A call that a mount serves outside any run. */
export interface JournalledCall extends Caller {
  readonly spec: AnySpec
  readonly dispatcher: Dispatcher
  /** As they arrived. */
  readonly arguments: unknown
  /** The caller's own `Idempotency-Key`, if it sent one. */
  readonly key: string | undefined
}

/** Stands around each call of a mount, to keep idempotency keys and approvals. */
export type CallJournal = (
  call: JournalledCall,
  dispatch: (host: DispatchHost<Schema.JsonObject>) => Effect.Effect<Schema.JsonObject, unknown>
) => Effect.Effect<Schema.JsonObject, unknown>

/** A store provides one. Without it nothing is kept, so a write with a key is refused rather than risked twice. */
export const CallJournal: Context.Reference<CallJournal> = Context.Reference<CallJournal>(
  "effect-spec-agents/CallJournal",
  {
    defaultValue:
      () =>
      ({ key, spec }, dispatch) =>
        key === undefined || spec.definition.kind !== "service"
          ? dispatch({})
          : Effect.fail(ServiceValidationError.at(["Idempotency-Key"], "This server has no store to keep keys in."))
  }
)

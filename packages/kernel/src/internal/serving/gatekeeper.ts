import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { Caller } from "../../CallContext.ts"
import type { SpecDefinition } from "../../SpecDefinition.ts"
import type { Failure } from "../dispatch/failures.ts"
import type { CallHooks, Rehearsal } from "../dispatch/hooks.ts"
import { refuseKey, type RequestKey } from "./requestKey.ts"

/** What it takes to keep a call's key, and to ask for its approval. */
export interface MountedWrite {
  readonly key: RequestKey | undefined
  readonly authorize: Effect.Effect<void, Failure>
  readonly rehearse: Effect.Effect<Rehearsal, Failure>
  /** That of its transactions, if it has any. */
  readonly connection: object | undefined
}

/** A call of a service spec, or of an audited selector, outside any run. */
export interface Write extends Caller {
  readonly definition: SpecDefinition
  /** As they arrived. */
  readonly arguments: unknown
  readonly dispatch: (hooks: CallHooks) => Effect.Effect<Schema.JsonObject, Failure>
  /** Absent for Effect code, whose call is only audited. */
  readonly mounted?: MountedWrite
}

/** Makes such a call, and keeps its idempotency key, approval and audit record. */
export type Gatekeeper = (write: Write) => Effect.Effect<Schema.JsonObject, Failure>

/** A store provides one. Without it nothing is kept, so a write with a key is refused rather than risked twice. */
export const Gatekeeper: Context.Reference<Gatekeeper> = Context.Reference<Gatekeeper>(
  "effect-spec-agents/Gatekeeper",
  {
    defaultValue: () => (write) =>
      write.mounted?.key ? Effect.fail(refuseKey("This server has no store to keep keys in.")) : write.dispatch({})
  }
)

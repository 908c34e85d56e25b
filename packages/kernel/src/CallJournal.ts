import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import type { Caller } from "./CallContext.ts"
import { NotPermitted, ServiceValidationError } from "./Errors.ts"
import { Principal } from "./Principal.ts"
import type { AnySpec, DispatchHost, Dispatcher, SpecDefinition } from "./Spec.ts"

/** A caller's `Idempotency-Key`, and the request that it came with. Both are digests. */
export interface RequestKey {
  readonly key: string
  readonly fingerprint: string
}

/** A call that a mount serves, or a write that Effect code dispatches. */
export interface JournalledCall extends Caller {
  readonly spec: AnySpec
  readonly dispatcher: Dispatcher
  /** As they arrived. */
  readonly arguments: unknown
  /** Set where a service spec's caller sent one. */
  readonly key: RequestKey | undefined
  /** It came through no mount, so it is only recorded: no approval is asked for or used. */
  readonly isDirect?: boolean
}

/** Stands around each such call, to keep idempotency keys, approvals and audit records. */
export type CallJournal = (
  call: JournalledCall,
  dispatch: (host: DispatchHost<Schema.JsonObject>) => Effect.Effect<Schema.JsonObject, unknown>
) => Effect.Effect<Schema.JsonObject, unknown>

const header = ["Idempotency-Key"]

/** A store provides one. Without it nothing is kept, so a write with a key is refused rather than risked twice. */
export const CallJournal: Context.Reference<CallJournal> = Context.Reference<CallJournal>(
  "effect-spec-agents/CallJournal",
  {
    defaultValue:
      () =>
      ({ key }, dispatch) =>
        key ? Effect.fail(ServiceValidationError.at(header, "This server has no store to keep keys in.")) : dispatch({})
  }
)

/** What it takes to decide the approvals of a spec that a mount serves. */
export interface ApprovableSpec
  extends Pick<Dispatcher, "mayApprove" | "revise" | "unseal">, Pick<SpecDefinition, "mask" | "hasSecrets"> {
  readonly name: string
}

/** Where mounts enter their specs that have an approval, for as long as they are open. A store provides one and reads it. */
export const ApprovableSpecs: Context.Reference<Set<ApprovableSpec> | undefined> = Context.Reference<
  Set<ApprovableSpec> | undefined
>("effect-spec-agents/ApprovableSpecs", { defaultValue: () => undefined })

const keysInOrder = (_: string, value: unknown) =>
  Predicate.isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value

/** The SHA-256 of JSON values, in hex. The order of an object's keys does not count. */
export const digestOf = (...values: ReadonlyArray<unknown>): Effect.Effect<string> =>
  Effect.promise(async () => {
    const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(JSON.stringify(values, keysInOrder)))
    return Array.from(new Uint8Array(hash), (byte) => byte.toString(16).padStart(2, "0")).join("")
  })

const longestKey = 255

/** Checks a caller's key, and ties it to the principal. `request` is all that a repeat must say again. */
export const requestKey: (
  principal: Principal,
  key: string,
  request: unknown
) => Effect.Effect<RequestKey, NotPermitted | ServiceValidationError> = Effect.fnUntraced(
  function* (principal, key, request) {
    // Strangers cannot be told apart, so one would get another's answer.
    if (!Principal.isSignedIn(principal)) {
      return yield* new NotPermitted({ message: "Sign in to use an Idempotency-Key.", unauthenticated: true })
    }
    if (key.trim() === "" || key.length > longestKey) {
      return yield* ServiceValidationError.at(header, `Expected 1 to ${longestKey} characters, such as a UUID.`)
    }
    return { key: yield* digestOf(principal.tenantId ?? "", principal.id, key), fingerprint: yield* digestOf(request) }
  }
)

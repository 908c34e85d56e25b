import * as Effect from "effect/Effect"
import { NotPermitted, ServiceValidationError } from "../../Errors.ts"
import { Principal } from "../../Principal.ts"
import { digestOf } from "../digest.ts"

/** A caller's `Idempotency-Key`, and the request that it came with. Both are digests. */
export interface RequestKey {
  readonly key: string
  readonly fingerprint: string
}

export const refuseKey = (message: string): ServiceValidationError =>
  ServiceValidationError.at(["Idempotency-Key"], message)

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
      return yield* refuseKey(`Expected 1 to ${longestKey} characters, such as a UUID.`)
    }
    return { key: yield* digestOf(principal.tenantId ?? "", principal.id, key), fingerprint: yield* digestOf(request) }
  }
)

import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Mutable } from "effect/Types"
import { type Call, type CallOrigin, CallContext, type Caller, CurrentOrigin } from "../../CallContext.ts"
import { OnCheck } from "../../Freshness.ts"
import type { PermissionCheck } from "../../Permission.ts"
import { Principal } from "../../Principal.ts"
import { settle } from "./outcome.ts"

let prefix: string | undefined
let count = 0

/** A key that no other call has, in any process. A UUID for each would cost a third of a dispatch. */
const newKey = () => `${(prefix ??= crypto.randomUUID())}-${count++}`

/** The caller of a new call, served under `action`. */
export const newCaller = (
  context: Context.Context<never>,
  action: string,
  given?: CallOrigin & { readonly action?: string }
): Caller => {
  const inherited = Context.get(context, CurrentOrigin)
  // Here and in the mount, a spread with more after it would take Node 20 several times as long.
  const origin: CallOrigin = given ? Object.assign({}, inherited, given) : inherited
  const call = {
    action: given?.action ?? action,
    transport: origin.transport ?? "direct",
    idempotencyKey: origin.idempotencyKey ?? newKey()
  } as Mutable<Call>
  if (origin.ipAddress !== undefined) call.ipAddress = origin.ipAddress
  if (origin.request !== undefined) call.request = origin.request
  return { principal: Context.getOrUndefined(context, Principal) ?? Principal.anonymous, call }
}

/** The caller of the call under way, or of a new one where there is none. */
export const currentCaller = (action: string): Effect.Effect<Caller> =>
  Effect.withFiberSucceed(({ context }) => newCaller(context, action, Context.getOrUndefined(context, CallContext)))

/** Marks an effect as the asking of a check, which no cached result may stand in for. */
export const asking = <A, E, R>(check: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.withFiber((fiber) => {
    fiber.getRef(OnCheck)()
    return check
  })

/** Asks a check that looks at the principal alone. */
export const passes = <E, R>(
  check: PermissionCheck<unknown, unknown, E, R>,
  caller: Caller
): Effect.Effect<boolean, E, R> =>
  Principal.isSignedIn(caller.principal)
    ? Effect.map(
        asking(Effect.suspend(() => settle(check.ask({ ...caller, args: {} }, false)))),
        (verdict) => verdict === true
      )
    : Effect.succeed(false)

import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { type Call, CallContext, type Caller, CurrentOrigin } from "../../CallContext.ts"
import { OnCheck } from "../../Freshness.ts"
import type { PermissionCheck } from "../../Permission.ts"
import { Principal } from "../../Principal.ts"
import { attempt } from "./outcome.ts"

/** The caller of a new call, served under `action`. What `given` leaves out, it inherits. */
export const newCaller = (context: Context.Context<never>, action: string, given?: Partial<Call>): Caller => {
  const { transport, idempotencyKey, ipAddress, request, run } = { ...Context.get(context, CurrentOrigin), ...given }
  return {
    principal: Context.getOrUndefined(context, Principal) ?? Principal.anonymous,
    call: {
      action: given?.action ?? action,
      transport: transport ?? "direct",
      idempotencyKey: idempotencyKey ?? crypto.randomUUID(),
      ...(ipAddress !== undefined && { ipAddress }),
      ...(request !== undefined && { request }),
      ...(run !== undefined && { run })
    }
  }
}

/** The caller of the call under way, or of a new one where there is none. */
export const currentCaller = (action: string): Effect.Effect<Caller> =>
  Effect.map(Effect.context<never>(), (context) =>
    newCaller(context, action, Context.getOrUndefined(context, CallContext))
  )

/** Marks an effect as the asking of a check, which no cached result may stand in for. */
export const asking = <A, E, R>(check: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  OnCheck.use((onCheck) => {
    onCheck()
    return check
  })

/** Asks a check that looks at the principal alone. */
export const passes = <E, R>(
  check: PermissionCheck<unknown, unknown, E, R>,
  caller: Caller
): Effect.Effect<boolean, E, R> =>
  Principal.isSignedIn(caller.principal)
    ? Effect.map(asking(attempt(() => check.ask({ ...caller, args: {} }, false))), (verdict) => verdict === true)
    : Effect.succeed(false)

import * as Context from "effect/Context"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import type { Principal } from "./Principal.ts"

/** The surface that a call came through. `direct` is Effect code. */
export const Transport = Schema.Literals(["direct", "agent", "mcp", "http", "cli"])
export type Transport = typeof Transport.Type

/** The request that a call arrived on. Header names are in lower case. */
export interface CallRequest {
  readonly method: string
  readonly url: string
  readonly headers: Readonly<Record<string, string | undefined>>
}

/** Where a call comes from, as far as its sender knows. */
export interface CallOrigin {
  readonly transport?: Transport | undefined
  readonly ipAddress?: string | undefined
  readonly request?: CallRequest | undefined
  readonly idempotencyKey?: string | undefined
}

export interface Call extends CallOrigin {
  /** The name that the call was served under. */
  readonly action: string
  readonly transport: Transport
  /** The same on every attempt at this call. Pass it to outside systems. */
  readonly idempotencyKey: string
  /** The agent's run that made the call, if one did. */
  readonly run?: { readonly runId: string; readonly conversationId: string; readonly agent: string } | undefined
}

/** Who is calling, and how. Every stage of a spec is given it. */
export interface Caller {
  readonly principal: Principal
  readonly call: Call
}

/** The call under way. Dispatch provides it to every stage. */
export class CallContext extends Context.Service<CallContext, Call>()("effect-spec-agents/CallContext") {
  /** Says where the calls dispatched under this Layer come from. */
  static layer(origin: CallOrigin): Layer.Layer<never> {
    return Layer.succeed(CurrentOrigin, origin)
  }
}

/** What `CallContext.layer` sets. A spec dispatched from inside another inherits it, so an agent's call stays one. */
export const CurrentOrigin: Context.Reference<CallOrigin & Pick<Call, "run">> = Context.Reference<
  CallOrigin & Pick<Call, "run">
>("effect-spec-agents/CallOrigin", { defaultValue: () => ({}) })

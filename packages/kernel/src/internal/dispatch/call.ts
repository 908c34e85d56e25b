import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { ArgumentLimits } from "../../ArgumentLimits.ts"
import type { Decoded } from "../../Arguments.ts"
import type { Caller } from "../../CallContext.ts"
import { OnCheck } from "../../Freshness.ts"
import type { ServerArguments } from "../../ServerArguments.ts"
import type { DispatchOptions } from "../../Spec.ts"
import type { Transactions } from "../../Transactor.ts"
import type { Item } from "./checks.ts"
import type { Args } from "../declaration/draft.ts"
import { Security, securing } from "../sql/security.ts"
import { later, type Stage, type Task } from "./stage.ts"

export type Options = DispatchOptions<unknown>

/** What the stages need of the services around a call. */
export interface Settings {
  readonly limits: ArgumentLimits
  readonly onCheck: () => void
  readonly security: Security | undefined
}

/** Reads them from a call's context, as if the spec's own services were laid over it. */
export const settingsUnder = (services: Context.Context<never>): ((context: Context.Context<never>) => Settings) => {
  const reader = <A>(reference: Context.Reference<A>) => {
    const isOwn = services.mapUnsafe.has(reference.key)
    return (context: Context.Context<never>) => Context.get(isOwn ? services : context, reference)
  }
  const [limits, onCheck, security] = [reader(ArgumentLimits), reader(OnCheck), reader(Security)]
  return (context) => ({ limits: limits(context), onCheck: onCheck(context), security: security(context) })
}

/** One call on its way. Each stage fills in its own part, and does so afresh if the transaction is tried again. */
export class Call {
  readonly settings: Settings
  readonly raw: unknown
  readonly options: Options
  caller: Caller
  /** The app's `RowSecurity`, wherever a stage that queries would still need a transaction from it. */
  security: Security | undefined
  server: ServerArguments | undefined
  decoded!: Decoded<Args>
  /** One for each row of a bulk call, and else just one. */
  items!: ReadonlyArray<Item>
  /** Whether an approver has let it through the gate. */
  isApproved = false
  /** How many of its items the service has finished. */
  served = 0
  /** What there is to present. */
  rows!: ReadonlyArray<unknown>
  /** A list's rows, with the fields that stand beside them. */
  page: { readonly items: ReadonlyArray<unknown> } | undefined
  output: unknown

  constructor(settings: Settings, caller: Caller, raw: unknown, options: Options) {
    this.settings = settings
    this.caller = caller
    this.raw = raw
    this.options = options
    this.security = settings.security
  }

  /** The same call, as far as it has come, to go on by itself. */
  copy(): Call {
    return Object.assign(new Call(this.settings, this.caller, this.raw, this.options), this)
  }
}

/** The stages that follow decoding, in their order. `work` is everything from the lookup to the service. */
export type Parts = Readonly<Record<"authorize" | "work" | "present" | "beforeCommit", Stage<Call>>>

/** A stage's output, for a host. That may run it again, or twice at once, so each run gets a `Call` of its own. */
export const outputOf = (stage: Stage<Call>, newCall: () => Call): Task<unknown> =>
  Effect.suspend(() => {
    const call = newCall()
    return Effect.map(stage(call) ?? Effect.void, () => call.output)
  })

/** Runs an effect in a transaction. The hook of `RowSecurity` prepares it once, for all the stages inside. */
export const transacted = <A, E, R>(
  call: Call,
  transactions: Transactions,
  effect: Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> =>
  Effect.suspend(() => {
    const { security } = call
    if (!security) return transactions.transact(effect)
    call.security = undefined
    return Effect.ensuring(
      securing({ ...security, transactions }, call.caller)(effect),
      Effect.sync(() => (call.security = security))
    )
  })

/** Gives an effect that may query a transaction, where `RowSecurity` needs one and none is open. */
export const secure = <A>(call: Call, task: Task<A>): Task<A> =>
  call.security ? transacted(call, call.security.transactions, task) : task

/** The same for a stage. */
export const secured =
  (stage: Stage<Call>): Stage<Call> =>
  (call) =>
    call.security ? secure(call, later(stage, call)) : stage(call)

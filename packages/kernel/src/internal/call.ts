import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Decoded } from "../Arguments.ts"
import type { Caller } from "../CallContext.ts"
import type { DispatchOptions } from "../Spec.ts"
import type { Transactions } from "../Transactor.ts"
import type { Item } from "./checks.ts"
import type { Args } from "./draft.ts"
import { Security, securing } from "./security.ts"
import { later, type Stage, type Task } from "./stage.ts"

export type Options = DispatchOptions<unknown>

/** One call on its way. Each stage fills in its own part, and does so afresh if the transaction is tried again. */
export class Call {
  readonly context: Context.Context<never>
  readonly raw: unknown
  readonly options: Options
  caller: Caller
  /** The app's `RowSecurity`, wherever a stage that queries would still need a transaction from it. */
  security: Security | undefined
  decoded!: Decoded<Args>
  /** One for each row of a bulk call, and else just one. */
  items!: ReadonlyArray<Item>
  /** Whether an approver has let it through the gate. */
  isApproved = false
  /** How many of its items the service has finished. */
  served = 0
  /** What there is to present. */
  rows!: ReadonlyArray<unknown>
  /** The fields that stand beside the rows of a list. */
  page: object | undefined
  output: unknown

  constructor(context: Context.Context<never>, caller: Caller, raw: unknown, options: Options) {
    this.context = context
    this.caller = caller
    this.raw = raw
    this.options = options
    this.security = Context.get(context, Security)
  }
}

/** Runs a stage later, and gives the output that it leaves. */
export const outputOf = (stage: Stage<Call>, call: Call): Task<unknown> =>
  Effect.map(later(stage, call), () => call.output)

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

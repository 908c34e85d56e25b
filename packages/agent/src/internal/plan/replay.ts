import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import {
  type ApprovalRequired,
  type GateRequest,
  rehearseTogether,
  type Transactions,
  Transactor
} from "effect-spec-agents"
import { RunContext, type Tool, ToolError } from "effect-spec-agents/tools"
import type { RehearsedCall } from "../../records/ApprovalPreview.ts"
import { valuesOf, withValues } from "./values.ts"
import { observe } from "../approval/previews.ts"
import type { Session } from "../run/session.ts"
import type { Call } from "../conversation/transcript.ts"

export type Planned<A> = Effect.Effect<A, ToolError | ApprovalRequired, Tool.RunServices>

export interface Replayed {
  readonly call: RehearsedCall
  readonly request: GateRequest
  readonly result: Schema.Json
}

const cannotPlan = (name: string, why: string) =>
  new ToolError({ code: "not_plannable", message: `"${name}" cannot be part of a plan: ${why} It was not run.` })

const bareOf = ({ tools }: Session, { name }: Call): Effect.Effect<Tool.BareSpec, ToolError> => {
  const tool = tools.get(name)
  if (!tool) return cannotPlan(name, "it is no longer offered.")
  if (tool.callsOutside) return cannotPlan(name, "it calls an outside system, which no rollback undoes.")
  return tool.bare ? Effect.succeed(tool.bare) : cannotPlan(name, "only a spec's write can be rehearsed.")
}

/** The transactions that all these writes share. */
export const transactionsOf: (session: Session, writes: ReadonlyArray<Call>) => Effect.Effect<Transactions, ToolError> =
  Effect.fnUntraced(function* (session, writes) {
    let shared: Transactions | undefined
    for (const write of writes) {
      const own = yield* (yield* bareOf(session, write)).transactions
      if (own.connection === undefined) return yield* cannotPlan(write.name, "it runs in no transaction.")
      if (own.connection !== (shared ??= own).connection) {
        return yield* cannotPlan(write.name, "it writes to another database than the steps before it.")
      }
    }
    return shared!
  })

/** Dispatches the calls in order, in the transaction under way. All but the last may be steps that have their result. */
export const replay: (session: Session, calls: ReadonlyArray<Call>) => Planned<ReadonlyArray<Replayed>> =
  Effect.fnUntraced(function* (session, calls) {
    const [replayed, values] = [[] as Array<Replayed>, new Map<string, Schema.Json>()]
    for (const [index, call] of calls.entries()) {
      const { dispatch } = yield* bareOf(session, call)
      const idempotencyKey = `${session.journal.run.id}:${call.id}`
      const info = session.info({ callId: call.id, toolName: call.name, retryCount: 0, idempotencyKey }, call.id)
      const ofStep = ({ code, message }: ToolError) =>
        new ToolError({
          code,
          message: `Step ${index + 1} of the plan (${call.name}) is refused: ${message} Nothing was changed.`
        })
      const step = yield* observe(session.tools.get(call.name)!, (host) =>
        dispatch(withValues(call.params, values), host)
      ).pipe(
        Effect.provideService(RunContext, info),
        Effect.catchTag("ToolError", (error) => (call.result ? ofStep(error) : error))
      )
      replayed.push(step)
      // Only what the model was given as a reference is one. Any other text stays text.
      const given = new Set(JSON.stringify(call.result?.value ?? null).match(/\$\d+\.[^"\\]+/g))
      for (const [name, value] of valuesOf(index + 1, step.result)) if (given.has(name)) values.set(name, value)
    }
    return replayed
  })

/** The same in a transaction of its own, which is rolled back. */
export const rehearsal = (
  session: Session,
  transactions: Transactions,
  calls: ReadonlyArray<Call>
): Planned<ReadonlyArray<Replayed>> =>
  Effect.provideService(rehearseTogether(replay(session, calls)), Transactor, transactions)

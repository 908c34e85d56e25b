import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Schema from "effect/Schema"
import type { ApprovalRequired, Transactions } from "effect-spec-agents"
import { RunContext, type RunServices, type Tool, ToolError } from "effect-spec-agents/tools"
import { type AuditSubject, type GateRequest, type KeptChange, type Rehearsal, rolledBack } from "#kernel"
import type { RehearsedCall } from "../../records/ApprovalPreview.ts"
import { idempotencyKeyOf } from "../call/wrappers.ts"
import { applyPlan } from "./steps.ts"
import { valuesOf, withValues } from "./values.ts"
import { rehearsedCall } from "../approval/previews.ts"
import type { Session } from "../run/session.ts"
import { failure, type ToolUse } from "../conversation/transcript.ts"
import { gives } from "../trust/labels.ts"
import { labelOfResult } from "../trust/sources.ts"

export type Planned<A> = Effect.Effect<A, ToolError | ApprovalRequired, RunServices>

export interface Replayed {
  readonly call: RehearsedCall
  readonly request: GateRequest
  readonly subjects: ReadonlyArray<AuditSubject>
  /** Absent where a write without a preview was only taken to its gate. */
  readonly result: Schema.Json | undefined
}

const cannotPlan = (name: string, why: string) =>
  new ToolError({ code: "not_plannable", message: `"${name}" cannot be part of a plan: ${why} It was not run.` })

const bareOf = ({ tools }: Session, { name }: ToolUse): Effect.Effect<Tool.BareSpec, ToolError> => {
  const tool = tools.get(name)
  if (!tool) return cannotPlan(name, "it is no longer offered.")
  if (tool.callsOutside) return cannotPlan(name, "it calls an outside system, which no rollback undoes.")
  return tool.bare ? Effect.succeed(tool.bare) : cannotPlan(name, "only a spec's write can be rolled back.")
}

/** The transactions that all these writes share. */
export const transactionsOf: (
  session: Session,
  writes: ReadonlyArray<ToolUse>
) => Effect.Effect<Transactions, ToolError> = Effect.fnUntraced(function* (session, writes) {
  let shared: Transactions | undefined
  for (const write of writes) {
    const { transactions: own, rollsBack } = yield* (yield* bareOf(session, write)).dispatcher
    if (own.connection === undefined) return yield* cannotPlan(write.name, "it runs in no transaction.")
    if (!rollsBack()) return yield* cannotPlan(write.name, "its service writes outside the transaction.")
    if (own.connection !== (shared ??= own).connection) {
      return yield* cannotPlan(write.name, "it writes to another database than the steps before it.")
    }
  }
  return shared!
})

/** What a step's refusal means for its plan. */
export const refusedStep = (
  index: number,
  { name }: ToolUse,
  { code, message }: Pick<ToolError, "code" | "message">
): ToolError =>
  new ToolError({
    code,
    message: `Step ${index + 1} of the plan (${name}) is refused: ${message} Nothing was changed.`
  })

const isUnknown = (error: unknown): error is ToolError => error instanceof ToolError && error.code === "outcome_unknown"

/** Dispatches with the gate open, and takes down what the call did. */
const perform = Effect.fnUntraced(function* ({ dispatch }: Tool.BareSpec, raw: Schema.Json) {
  let request!: GateRequest
  let changes: ReadonlyArray<KeptChange> = []
  const subjects: Array<AuditSubject> = []
  const output = yield* dispatch(raw, {
    onSubject: (subject) => subjects.push(subject),
    gate: (asked) => Effect.sync(() => Boolean((request = asked))),
    onChanges: (seen) => Effect.sync(() => void (changes = seen))
  })
  return { request, changes, output, subjects }
})

/** Takes the calls in order, in the transaction under way. All but the last may be steps that have their result. */
const replay = Effect.fnUntraced(function* (
  session: Session,
  calls: ReadonlyArray<ToolUse>,
  take: (
    spec: Tool.BareSpec,
    raw: Schema.Json,
    tool: Tool.Tool,
    index: number
  ) => Planned<Rehearsal<Schema.Json> & Partial<Pick<Replayed, "subjects">>>
) {
  const [replayed, values] = [[] as Array<Replayed>, new Map<string, Schema.Json>()]
  for (const [index, call] of calls.entries()) {
    const [spec, tool] = [yield* bareOf(session, call), session.tools.get(call.name)!]
    const idempotencyKey = idempotencyKeyOf(session, call.id)
    const info = session.info({ callId: call.id, toolName: call.name, retryCount: 0, idempotencyKey }, call.id)
    const step = yield* take(spec, withValues(call.params, values), tool, index).pipe(
      Effect.provideService(RunContext, info),
      Effect.catchCause((cause) => {
        const unknown = Cause.findErrorOption(cause).pipe(Option.filter(isUnknown))
        return Option.isSome(unknown)
          ? Effect.andThen(Effect.logError("A step of a plan failed", cause), unknown.value)
          : Effect.failCause(cause)
      }),
      Effect.catchTag("ToolError", (error) => {
        if (!call.result || error.code === "outcome_unknown") return error
        // Its words go into the result of another call.
        const label = labelOfResult(session.agent, tool, failure(error.code, error.message), true)
        return Effect.andThen(gives(label), refusedStep(index, call, error))
      })
    )
    const { request, subjects = [], output: result } = step
    replayed.push({ call: yield* rehearsedCall(tool, step), request, subjects, result })
    // Only what the model was given as a reference is one. Any other text stays text.
    const given = new Set(JSON.stringify(call.result?.value ?? null).match(/\$\d+\.[^"\\]+/g))
    for (const [name, value] of valuesOf(index + 1, step.output ?? null)) if (given.has(name)) values.set(name, value)
  }
  return replayed
})

/** What the calls would do, in a transaction that is rolled back. A write without a preview stops at its gate. */
export const rehearsal = (
  session: Session,
  transactions: Transactions,
  calls: ReadonlyArray<ToolUse>
): Planned<ReadonlyArray<Replayed>> =>
  rolledBack(
    applyPlan,
    transactions,
    replay(session, calls, (spec, raw, { readOnly }) => (readOnly ? perform(spec, raw) : spec.rehearse(raw)))
  )

/** Makes the steps for real, in the transaction under way. Each has the services that its guards gave it. */
export const performSteps = (
  session: Session,
  steps: ReadonlyArray<ToolUse>,
  confinements: ReadonlyArray<Context.Context<never>>
): Planned<ReadonlyArray<Replayed>> =>
  replay(session, steps, (spec, raw, _, index) =>
    Effect.updateContext(perform(spec, raw), (own: Context.Context<RunServices>) =>
      Context.merge(confinements[index]!, own)
    )
  )

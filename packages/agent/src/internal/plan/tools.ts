import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { ApprovalRequired } from "effect-spec-agents"
import { RunContext, type RunServices, Tool, ToolError } from "effect-spec-agents/tools"
import type { Blueprint } from "../blueprint/blueprint.ts"
import type { OwnHooks } from "../call/execution.ts"
import { apply } from "./apply.ts"
import { type Planned, rehearsal, transactionsOf } from "./replay.ts"
import { applyPlan, discardPlan, stepNote, stepsBefore } from "./steps.ts"
import { withReferences } from "./values.ts"
import type { Session } from "../run/session.ts"
import type { Indirect } from "../trust/rule.ts"
import type { ToolUse } from "../conversation/transcript.ts"

/** What `Plan` adds to a capability. */
export interface Planning {
  readonly maxPlanSteps?: number
}

/** The most that a plan's approval may hold, in characters of JSON. */
const largestPlan = 1_000_000

const withoutSession = () => Effect.die(new Error(`${applyPlan} runs only in an agent that has the Plan capability.`))

export const planTools: ReadonlyArray<Tool.Tool & Indirect> = [
  Tool.make(applyPlan, {
    description:
      "Have the plan approved, and apply all of its steps or none. Whatever it answers, the plan is then empty.",
    summary: "Apply the plan",
    contained: true,
    trust: "trusted",
    handler: withoutSession
  }),
  Tool.make(discardPlan, {
    description: "Drop every step of the plan. Nothing was applied, so nothing is undone.",
    idempotent: true,
    contained: true,
    trust: "trusted",
    handler: () => Effect.succeed({ discarded: true })
  })
].map((tool) => ({ ...tool, isIndirect: true }))

const tooLarge = (limit: string) =>
  new ToolError({
    code: "plan_full",
    message: `A plan holds at most ${limit}, so this step was not added. Call ${applyPlan} first.`
  })

const addStep = Effect.fnUntraced(function* (
  session: Session,
  steps: ReadonlyArray<ToolUse>,
  call: ToolUse,
  most: number
) {
  if (steps.length >= most) return yield* tooLarge(`${most} steps`)
  const all = [...steps, call]
  const rehearse = rehearsal(session, yield* transactionsOf(session, all), all)
  const first = yield* rehearse
  if (JSON.stringify(first.map((step) => step.call)).length > largestPlan) {
    return yield* tooLarge(`${largestPlan} characters of arguments and rows`)
  }
  const { result } = first.at(-1)!
  const unseen = " It has no preview, so its result is not known yet, and later calls do not see what it will change."
  const shown = result === undefined ? {} : withReferences(all.length, result, (yield* rehearse).at(-1)!.result ?? null)
  session.notes.set(call.id, stepNote(all.length) + (result === undefined ? unseen : ""))
  return shown
})

const readThrough = Effect.fnUntraced(function* (
  session: Session,
  steps: ReadonlyArray<ToolUse>,
  call: ToolUse,
  hooks: OwnHooks
) {
  const replayed = yield* rehearsal(session, yield* transactionsOf(session, steps), [...steps, call])
  const { request, result = null } = replayed.at(-1)!
  // The gate may store something, which the rehearsal would have rolled back.
  if (!(yield* hooks.gate(request, undefined))) return yield* new ApprovalRequired()
  const note = "This shows the plan as if it were applied. It is not. Ids that it generates will differ."
  const isWhole = replayed.every((step) => step.result !== undefined)
  session.notes.set(call.id, isWhole ? note : `${note} The steps that have no preview are left out.`)
  return result
})

/** A spec answers from the rehearsal, inside its own wrappers. Any other tool that writes is refused. */
const planned = (
  session: () => Session,
  tools: ReadonlyArray<Tool.Tool>,
  tool: Tool.Tool,
  most: number
): Tool.Tool["call"] =>
  Effect.fnUntraced(function* (params, given) {
    const [{ callId }, hooks, services] = [yield* RunContext, given as OwnHooks, yield* Effect.context<RunServices>()]
    if (tool.name === applyPlan) return yield* apply(session(), tools, callId, hooks)
    const steps = stepsBefore(session().journal.transcript, callId)
    const call = { id: callId, name: tool.name, params: params as Schema.Json, seen: hooks.call.seen, started: false }
    if (tool.name === discardPlan || (tool.readOnly && (!tool.bare || steps.length === 0)))
      return yield* tool.call(params, hooks)
    if (!tool.readOnly && hooks.probing) return yield* new ApprovalRequired()
    const answer: Planned<Schema.Json> = tool.readOnly
      ? readThrough(session(), steps, call, hooks)
      : addStep(session(), steps, call, most)
    if (!tool.bare) return yield* answer
    const shut = () => Effect.succeed(false)
    return yield* tool.call(params, { ...hooks, gate: shut, instead: Effect.provideContext(answer, services) })
  })

/** The tools of a run, which gather a plan if the agent has the capability. */
export const inPlanMode = (
  { capabilities }: Blueprint,
  tools: ReadonlyArray<Tool.Tool>,
  session: () => Session
): ReadonlyArray<Tool.Tool> => {
  const most = capabilities.map((capability) => (capability as Planning).maxPlanSteps).find(Boolean)
  return most ? tools.map((tool) => ({ ...tool, call: planned(session, tools, tool, most) })) : tools
}

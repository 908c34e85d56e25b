import * as Clock from "effect/Clock"
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import type * as Schema from "effect/Schema"
import { ApprovalRequired } from "effect-spec-agents"
import { type Tool, ToolError } from "effect-spec-agents/tools"
import { enclosed } from "#kernel"
import type { RehearsedCall } from "../../records/ApprovalPreview.ts"
import type { Approval } from "../../records/Records.ts"
import type { OwnHooks } from "../call/execution.ts"
import { type Planned, performSteps, rehearsal, type Replayed, transactionsOf } from "./replay.ts"
import { passGuards } from "./guards.ts"
import { applyPlan, stepsBefore } from "./steps.ts"
import { generatedIn } from "./values.ts"
import { isAsRehearsed, shownOf } from "../approval/previews.ts"
import type { ToolUse } from "../conversation/transcript.ts"
import type { Session } from "../run/session.ts"
import { type Reason, reasonFor } from "../trust/rule.ts"

type Decider = Pick<Approval, "tool" | "decider">

/** Why these steps need a person because of untrusted text, if they do. The call that applies them came after them all. */
export const planReason = (
  { agent, tools }: Session,
  { seen }: ToolUse,
  steps: ReadonlyArray<RehearsedCall>
): Reason | undefined => steps.map(({ tool }) => reasonFor(agent, seen, tools.get(tool)!)).find(Boolean)

/** Everyone who would have decided one of the steps, in the order that they are asked. At the least, that is the owner. */
const decidersOf = (session: Session, call: ToolUse, steps: ReadonlyArray<RehearsedCall>): ReadonlyArray<Decider> => {
  const approvers = new Map(steps.flatMap(({ tool, needs }) => (needs ? [[tool, { tool, decider: needs }]] : [])))
  const unguarded = steps.filter(({ needs }) => !needs)
  const asksOwner =
    approvers.size === 0 ||
    unguarded.some(({ tool }) => session.agent.isGated(session.tools.get(tool)!)) ||
    planReason(session, call, unguarded) !== undefined
  return [...(asksOwner ? [{ tool: applyPlan, decider: "owner" } as const] : []), ...approvers.values()]
}

const callsOf = (replayed: ReadonlyArray<Replayed>) => replayed.map(({ call }) => call)

/** With two rehearsals, one write by someone else between them would pass for a generated value. */
const rehearsalsToCompare = 3

const withGenerated = (takes: ReadonlyArray<ReadonlyArray<RehearsedCall>>): ReadonlyArray<RehearsedCall> =>
  takes.at(-1)!.map((call, index) => ({
    ...call,
    generated: generatedIn(takes.map((take) => [take[index]!.arguments, shownOf(take[index]!.changes)]))
  }))

class Stale {
  readonly _tag = "Stale"
}

const entangled = () =>
  new ToolError({
    code: "not_plannable",
    message:
      "A step without a preview changes what a later step does, so the plan differs from what was approved. It was rolled back. Apply those steps in separate plans."
  })

/**
 * Asks about the plan until all its deciders have approved one and the same difference, and then commits that.
 * `tools` are the run's as they are outside plan mode.
 */
export const apply: (
  session: Session,
  tools: ReadonlyArray<Tool.Tool>,
  callId: string,
  hooks: OwnHooks
) => Planned<Schema.Json> = Effect.fnUntraced(function* (session, tools, callId, hooks) {
  const steps = stepsBefore(session.journal.transcript, callId)
  if (steps.length === 0) {
    return yield* new ToolError({
      code: "empty_plan",
      message: "The plan has no steps. Call the tools that write first."
    })
  }
  const [transactions, now] = [yield* transactionsOf(session, steps), yield* Clock.currentTimeMillis]
  const rehearse = Effect.map(rehearsal(session, transactions, steps), callsOf)
  const ask = (decider: Decider, rehearsed: ReadonlyArray<RehearsedCall>) =>
    hooks.ask({ ...decider, arguments: {}, fixed: [], rehearsed, isPlan: true })

  const asked = session.journal.approvals.filter((approval) => approval.callId === callId)
  const shown = asked.at(-1)?.rehearsed
  const granted = asked.filter(
    ({ status, expiresAt, rehearsed }) => status === "approved" && expiresAt > now && Equal.equals(rehearsed, shown)
  )
  const toolOf = (name: string) => tools.find((tool) => tool.name === name)!
  const isAllShown = steps.every(({ name }) => toolOf(name).unseal)
  const approvalBy = (tool: string) => granted.findLast((approval) => approval.tool === tool)

  const commit = Effect.fnUntraced(function* (
    approved: ReadonlyArray<RehearsedCall>,
    confinements: ReadonlyArray<Context.Context<never>>
  ) {
    const performed = yield* performSteps(session, steps, confinements)
    const done = callsOf(performed)
    // Asking again would not help where the difference comes from a step that no rehearsal shows.
    if (!isAsRehearsed(approved, done)) return yield* Effect.fail(isAllShown ? new Stale() : entangled())
    const request = { arguments: Effect.succeed({}), fixed: [], needs: undefined }
    if (!(yield* hooks.gate(request, transactions.connection))) return yield* new ApprovalRequired()
    hooks.trail.steps = done.map((call, index) => ({
      place: { runId: session.run.runId, agent: session.run.agent, callId: steps[index]!.id },
      name: call.tool,
      subjects: performed[index]!.subjects,
      arguments: toolOf(call.tool).mask(call.arguments),
      approval: (call.needs ? approvalBy(call.tool) : approvalBy(applyPlan)) ?? granted.at(-1)
    }))
    const result = { applied: steps.length, message: "Every step is applied. Look up any ids that were generated." }
    return yield* Effect.as(hooks.beforeCommit!(result), result)
  })

  const fresh = shown && (yield* rehearse)
  if (shown && fresh && isAsRehearsed(shown, fresh)) {
    const next = decidersOf(session, hooks.call, shown).find(({ tool }) => !approvalBy(tool))
    if (next) return yield* ask(next, shown)
    const confinements = yield* Effect.forEach(steps, (call, index) =>
      passGuards(session, { index, call, tool: toolOf(call.name), arguments: fresh[index]!.arguments })
    )
    const committed = transactions.transact(enclosed(transactions, commit(shown, confinements)))
    const result = yield* Effect.catchTag(committed, "Stale", () => Effect.undefined)
    if (result) return result
  }
  const rehearsed = withGenerated(yield* Effect.replicateEffect(rehearse, rehearsalsToCompare))
  return yield* ask(decidersOf(session, hooks.call, rehearsed)[0]!, rehearsed)
})

import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import type * as Schema from "effect/Schema"
import { ApprovalRequired } from "effect-spec-agents"
import { ToolError } from "effect-spec-agents/tools"
import type { RehearsedCall } from "../../records/ApprovalPreview.ts"
import type { Approval } from "../../records/Records.ts"
import type { OwnHost } from "../call/execution.ts"
import { type Planned, rehearsal, replay, type Replayed, transactionsOf } from "./replay.ts"
import { applyPlan, stepsBefore } from "./steps.ts"
import { generatedIn } from "./values.ts"
import { isAsRehearsed, shownOf } from "../approval/previews.ts"
import type { Session } from "../run/session.ts"

type Decider = Pick<Approval, "tool" | "decider">

/** Everyone who would have decided one of the steps, in the order that they are asked. At the least, that is the owner. */
const decidersOf = ({ agent, tools }: Session, steps: ReadonlyArray<RehearsedCall>): ReadonlyArray<Decider> => {
  const approvers = new Map(steps.flatMap(({ tool, needs }) => (needs ? [[tool, { tool, decider: needs }]] : [])))
  const asksOwner = approvers.size === 0 || steps.some(({ tool, needs }) => !needs && agent.isGated(tools.get(tool)!))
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

/** Asks about the plan until all its deciders have approved one and the same difference, and then commits that. */
export const apply: (session: Session, callId: string, host: OwnHost) => Planned<Schema.Json> = Effect.fnUntraced(
  function* (session, callId, host) {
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
      host.ask({ ...decider, arguments: {}, fixed: [], rehearsed, isPlan: true })

    const asked = session.journal.approvals.filter((approval) => approval.callId === callId)
    const shown = asked.at(-1)?.rehearsed
    const granted = asked.filter(
      ({ status, expiresAt, rehearsed }) => status === "approved" && expiresAt > now && Equal.equals(rehearsed, shown)
    )
    const approvalBy = (tool: string) => granted.findLast((approval) => approval.tool === tool)

    const commit = Effect.fnUntraced(function* (approved: ReadonlyArray<RehearsedCall>) {
      const done = callsOf(yield* replay(session, steps))
      if (!isAsRehearsed(approved, done)) return yield* Effect.fail(new Stale())
      const request = { arguments: Effect.succeed({}), fixed: [], needs: undefined }
      if (!(yield* host.gate(request, transactions.connection))) return yield* new ApprovalRequired()
      host.trail.steps = done.map((call, index) => ({
        callId: steps[index]!.id,
        tool: session.tools.get(call.tool)!,
        arguments: call.arguments,
        approval: (call.needs ? approvalBy(call.tool) : approvalBy(applyPlan)) ?? granted.at(-1)
      }))
      const result = { applied: steps.length, message: "Every step is applied. Look up any ids that were generated." }
      return yield* Effect.as(host.beforeCommit(result), result)
    })

    const next = shown && decidersOf(session, shown).find(({ tool }) => !approvalBy(tool))
    if (shown && next && isAsRehearsed(shown, yield* rehearse)) return yield* ask(next, shown)
    if (shown && !next) {
      const result = yield* Effect.catchTag(transactions.transact(commit(shown)), "Stale", () => Effect.undefined)
      if (result) return result
    }
    const rehearsed = withGenerated(yield* Effect.replicateEffect(rehearse, rehearsalsToCompare))
    return yield* ask(decidersOf(session, rehearsed)[0]!, rehearsed)
  }
)

import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { Refusal } from "effect-spec-agents"
import { type Tool, ToolError } from "effect-spec-agents/tools"
import { errorOf } from "#kernel"
import type { Approval } from "../../records/Records.ts"
import { LeaseLost } from "../../records/Repositories.ts"
import { ownerOf } from "../../records/Scoped.ts"
import { RunError } from "../../RunError.ts"
import { approvedArguments, newApproval, type Question, whyAgain } from "../approval/approvals.ts"
import { Trail } from "./trail.ts"
import { throughCapabilities } from "./wrappers.ts"
import { Execution, unknown } from "./execution.ts"
import { askHandler } from "../approval/inlineApproval.ts"
import { isAskedAlready } from "../approval/twins.ts"
import { stillPending } from "../conversation/history.ts"
import { CurrentLineage, CurrentParentCall } from "../run/lineage.ts"
import { denied, refused, resultEntry, unknownTool } from "./results.ts"
import type { ParentCall, Session } from "../run/session.ts"
import { planReason } from "../plan/apply.ts"
import { withExposure } from "../trust/origins.ts"
import { reasonToAsk } from "../trust/rule.ts"
import { type ToolUse, outcomeUnknown, type ToolResult } from "../conversation/transcript.ts"

export const hasDefect = (cause: Cause.Cause<unknown>, type: new (...args: never) => unknown): boolean =>
  cause.reasons.some((reason) => Cause.isDieReason(reason) && reason.defect instanceof type)

const record = (session: Session, call: ToolUse, trail: Trail, result: ToolResult) =>
  call.result ? Effect.void : session.journal.commit(resultEntry(session, call, result, trail))

const trailOf = (
  { run, journal }: Session,
  call: ToolUse,
  tool: Tool.Tool | undefined,
  approval: Approval | undefined
) =>
  new Trail(
    {
      owner: ownerOf(run.deps.user),
      ipAddress: run.deps.ipAddress,
      transport: "agent",
      place: { runId: run.runId, agent: run.agent, callId: call.id },
      name: call.name,
      sent: approval ? approvedArguments(approval) : call.params,
      mask: tool?.mask,
      newId: () => journal.newId(),
      now: () => journal.now()
    },
    approval
  )

/** A write that went through is never reported as failed. */
const keepOutput = (execution: Execution) => {
  const { session, tool, call, trail, result } = execution
  return result !== undefined && !tool.readOnly ? record(session, call, trail, execution.success(result)) : Effect.void
}

const recordRefusal = Effect.fnUntraced(function* (execution: Execution, cause: Cause.Cause<unknown>, error: unknown) {
  const { session, call, trail } = execution
  yield* keepOutput(execution)
  const refusal = error instanceof ToolError ? error : (yield* Refusal.fromCause(cause)).error
  // To a model, `internal` is an invitation to try again.
  const told = refusal.code === "internal" && execution.isInDoubt ? unknown(refusal.message) : refusal
  yield* record(session, call, trail, execution.labelled(refused(session, told)))
})

const recordUnanswered = (execution: Execution, cause: Cause.Cause<unknown>) => {
  const { session, tool, call, trail } = execution
  if (call.result || execution.probing) return Effect.void
  const error = Cause.squash(cause)
  const ending = error instanceof RunError ? error.code : "interrupted"
  const outcome =
    execution.result !== undefined && !tool.readOnly ? "ok" : execution.isInDoubt ? "outcome_unknown" : ending
  return session.journal.audit(trail.close(outcome))
}

/** Runs the tool and stores what came of it, unless it waits: for the gate's question, or for a sub-run's approval. */
const attempt = (execution: Execution): Effect.Effect<void, RunError> => {
  const { session, tool, call, trail, made: parent } = execution
  const waits = () => execution.state._tag === "Asking" || execution.probing || parent.waitsFor
  trail.begin()
  const called = throughCapabilities(session, { tool, callId: call.id, arguments: execution.arguments }, () =>
    Effect.provideService(execution.run(), CurrentParentCall, parent)
  )
  const answered = Effect.matchCauseEffect(called, {
    // A write on the store's connection has stored its result already.
    onSuccess: (value) =>
      waits() || call.result ? Effect.void : record(session, call, trail, execution.success(value)),
    onFailure: (cause) => {
      const error = errorOf(cause)
      if (error instanceof RunError || hasDefect(cause, LeaseLost))
        return Effect.failCause(cause as Cause.Cause<RunError>)
      return waits() ? Effect.void : recordRefusal(execution, cause, error)
    }
  })
  return Effect.onError(answered, (cause) =>
    Effect.ensuring(
      keepOutput(execution),
      Effect.suspend(() => recordUnanswered(execution, cause))
    )
  )
}

/** Gives `false` where the handler leaves the call to the owner. */
const decideInline = Effect.fnUntraced(function* (
  session: Session,
  tool: Tool.Tool,
  call: ToolUse,
  approval: Approval,
  trail: Trail
) {
  const verdict = yield* Effect.result(askHandler(session, approval, tool))
  if (verdict._tag === "Failure")
    return yield* Effect.as(
      record(session, call, trail, refused(session, Refusal.fromError(verdict.failure).error)),
      true
    )
  if (!verdict.success) return false
  trail.approval = approval
  const audit = trail.close("approval_required")
  yield* session.journal.commit({ approvals: [{ ...approval, ...verdict.success }], audit })
  return true
})

/** A granted approval lasts no longer than a pending one. */
const letsPass = ({ status, expiresAt }: Approval, now: number) =>
  status === "used" || (status === "approved" && expiresAt > now)

/** A denied call never looks its rows up, so it takes them from the record that asked for its approval. */
const recallSubjects = Effect.fnUntraced(function* ({ store, journal }: Session, approval: Approval, trail: Trail) {
  const { id, runId, status } = approval
  if (status !== "denied") return
  const asked = store.audit.list({ runId, approvalId: id, outcome: "approval_required" })
  const [opening] = yield* journal.asOwner(
    Effect.flatMap(asked, ({ slice }) => slice({ offset: 0, limit: 1, ordering: [] }))
  )
  for (const subject of opening?.subjects ?? []) trail.about(subject, false)
})

const waitFor = ({ session, call, trail }: Execution, awaited: Approval): Approval => {
  trail.approval = awaited
  session.journal.waiting.set(call.id, trail.close("approval_required"))
  return awaited
}

type Advanced = Effect.Effect<Approval | undefined, RunError>

/**
 * Takes a call as far as it can go, and gives the approval that it then waits for, if any. While an earlier call of
 * the round waits, this one is only taken to its gate: what it would find now may not be what it finds in its turn.
 */
export const advanceCall = (session: Session, call: ToolUse, probing: boolean, decidedInline: number = 0): Advanced => {
  const { agent, journal, tools } = session
  const tool = tools.get(call.name)
  const approval = journal.approvals.findLast(({ callId }) => callId === call.id)
  const trail = trailOf(session, call, tool, approval)
  const answer = (result: ToolResult) => Effect.as(record(session, call, trail, result), undefined)

  if (call.result) return Effect.undefined
  if (call.started && !tool?.idempotent && !tool?.callsOutside) return answer(outcomeUnknown)
  if (approval && !letsPass(approval, journal.now()))
    return Effect.andThen(recallSubjects(session, approval, trail), () => answer(denied(session, approval)))
  if (!tool) return answer(unknownTool(session, call.name))

  const made: ParentCall = { session, call }
  return Effect.gen(function* () {
    const reason = yield* reasonToAsk(made, tool)
    if (probing && !reason && !agent.isGated(tool) && !tool.mayApprove) return undefined
    const execution = new Execution(made, tool, reason, probing, trail)
    yield* attempt(execution)
    if (execution.state._tag === "Asking") return yield* ask(execution, execution.state.question, decidedInline)
    const awaited = probing ? undefined : made.waitsFor
    return awaited && waitFor(execution, { ...awaited, callId: call.id })
  })
}

const ask: (execution: Execution, question: Question, decidedInline: number) => Advanced = Effect.fnUntraced(
  function* (execution, question, decidedInline) {
    const { session, tool, call, trail, probing } = execution
    const { agent, journal } = session
    const lineage = yield* CurrentLineage
    const place = {
      owner: ownerOf(session.run.deps.user),
      runId: journal.run.id,
      ...(lineage?.runId === journal.run.id && { rootRunId: lineage.rootRunId }),
      callId: call.id,
      agent: agent.name
    }
    const granted = journal.approvals.findLast(({ callId }) => callId === call.id)
    const asked = yield* newApproval(tool, place, {
      ...question,
      ...(granted && { askedAgain: whyAgain(granted, question) })
    })
    if (yield* isAskedAlready(session, asked))
      return yield* Effect.as(record(session, call, trail, stillPending), undefined)
    const reason = question.isPlan ? planReason(session, call, question.rehearsed!) : execution.reason
    // Changed arguments or a changed row make for a new preview, which the handler has yet to see.
    const isHandlers =
      agent.approvalHandler && !reason && question.decider === "owner" && decidedInline < (question.rehearsed ? 3 : 1)
    if (isHandlers && (yield* decideInline(session, tool, call, asked, trail)))
      return yield* advanceCall(session, call, probing, decidedInline + 1)
    return waitFor(execution, yield* withExposure(execution.made, asked, reason ?? "policy"))
  }
)

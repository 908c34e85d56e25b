import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { CallContext, Progress, Refusal } from "effect-spec-agents"
import { AgentDeps, RunContext, type Tool, ToolError } from "effect-spec-agents/tools"
import type { ToolOutcome } from "../Capability.ts"
import type { Approval } from "../Records.ts"
import { LeaseLost, ownerOf } from "../Repositories.ts"
import { RunError } from "../RunError.ts"
import { approvedArguments, newApproval, type Question } from "./approvals.ts"
import { makeTrail, type Trail } from "./callTrail.ts"
import { makeExecution, unknown } from "./execution.ts"
import { askHandler } from "./inlineApproval.ts"
import { CurrentLineage, CurrentParentCall, type ParentCall } from "./lineage.ts"
import { denied, refused, success, unknownTool } from "./results.ts"
import type { Session } from "./session.ts"
import { type Call, outcomeUnknown, type ToolResult } from "./transcript.ts"

export const hasDefect = (cause: Cause.Cause<unknown>, type: new (...args: never) => unknown): boolean =>
  cause.reasons.some((reason) => Cause.isDieReason(reason) && reason.defect instanceof type)

const record = ({ journal }: Session, call: Call, trail: Trail, result: ToolResult) =>
  Effect.suspend(() =>
    call.result ? Effect.void : Effect.flatMap(trail.entry(result), (entry) => journal.commit(entry))
  )

const wrap = (session: Session, tool: Tool.Tool, call: Call, raw: Call["params"], run: ToolOutcome): ToolOutcome => {
  const { agent, journal } = session
  const idempotencyKey = `${journal.run.id}:${call.id}`
  const retryCount = journal.transcript.failuresInARow(tool.name)
  const info = session.info(
    { callId: call.id, toolName: tool.name, retryCount, idempotencyKey, tool, arguments: raw },
    call.id
  )
  const { ipAddress, callContext } = info.deps
  return (agent.capabilities ?? [])
    .reduceRight(
      (next, { wrapToolCall }) => (wrapToolCall ? Effect.suspend(() => wrapToolCall(next, info) as ToolOutcome) : next),
      run
    )
    .pipe(
      Effect.provideService(RunContext, info),
      Effect.provideService(AgentDeps, info.deps),
      Effect.provideService(Progress, info.deps.progress),
      // Whatever a tool goes on to dispatch is the agent's doing too.
      Effect.provide(CallContext.layer({ ...callContext, transport: "agent", ipAddress, idempotencyKey }))
    )
}

/** Runs the tool and stores what came of it, unless it waits: for the gate's question, or for a sub-run's approval. */
const attempt = (
  session: Session,
  tool: Tool.Tool,
  call: Call,
  approval: Approval | undefined,
  probing: boolean,
  trail: Trail
): Effect.Effect<{ readonly question?: Question | undefined; readonly waitsFor?: Approval }, RunError> => {
  const raw = approval ? approvedArguments(approval) : call.params
  const execution = makeExecution(session, tool, call, raw, approval, probing, trail)
  const parent: ParentCall = { session, call }
  const keepOutput = Effect.suspend(() =>
    execution.output && !tool.readOnly
      ? record(session, call, trail, success(session, tool, execution.output.value))
      : Effect.void
  )

  const refusalOf = Effect.fnUntraced(function* (cause: Cause.Cause<unknown>, error: unknown) {
    const refusal = error instanceof ToolError ? error : (yield* Refusal.fromCause(cause)).error
    // To a model, `internal` is an invitation to try again.
    return refused(session, refusal.code === "internal" && execution.isInDoubt ? unknown(refusal.message) : refusal)
  })

  const recordUnanswered = (cause: Cause.Cause<RunError>) => {
    if (call.result || probing) return Effect.void
    const error = Cause.squash(cause)
    const ending = error instanceof RunError ? error.code : "interrupted"
    const outcome = execution.output && !tool.readOnly ? "ok" : execution.isInDoubt ? "outcome_unknown" : ending
    return Effect.flatMap(trail.close(outcome), (records) => session.journal.audit(records))
  }

  return Effect.gen(function* () {
    yield* trail.begin
    const run = Effect.provideService(execution.run, CurrentParentCall, parent)
    const exit = yield* Effect.exit(wrap(session, tool, call, raw, run))
    const error = Exit.isFailure(exit) && !Cause.hasDies(exit.cause) ? Cause.squash(exit.cause) : undefined
    if (Exit.isFailure(exit) && (error instanceof RunError || hasDefect(exit.cause, LeaseLost))) {
      return yield* Effect.failCause(exit.cause as Cause.Cause<RunError>)
    }
    if (execution.question || probing) return { question: execution.question }
    if (parent.waitsFor) return { waitsFor: parent.waitsFor }
    // A write that went through is never reported as failed.
    if (Exit.isFailure(exit)) yield* keepOutput
    const result = Exit.isSuccess(exit) ? success(session, tool, exit.value) : yield* refusalOf(exit.cause, error)
    yield* record(session, call, trail, result)
    return {}
  }).pipe(
    Effect.onError(() => keepOutput),
    Effect.onError(recordUnanswered)
  )
}

const decideInline = Effect.fnUntraced(function* (
  session: Session,
  tool: Tool.Tool,
  call: Call,
  approval: Approval,
  trail: Trail
) {
  const verdict = yield* Effect.result(askHandler(session, approval, tool.revise))
  if (verdict._tag === "Failure")
    return yield* record(session, call, trail, refused(session, Refusal.fromError(verdict.failure).error))
  const audit = yield* trail.close("approval_required", approval)
  yield* session.journal.commit({ approvals: [{ ...approval, ...verdict.success }], audit })
})

/** A granted approval lasts no longer than a pending one. */
const letsPass = ({ status, expiresAt }: Approval, now: number) =>
  status === "used" || (status === "approved" && expiresAt > now)

/**
 * Takes a call as far as it can go, and gives the approval that it then waits for, if any. While an earlier call of
 * the round waits, this one is only taken to its gate: what it would find now may not be what it finds in its turn.
 */
export const advanceCall: (
  session: Session,
  call: Call,
  probing: boolean,
  decidedInline?: number
) => Effect.Effect<Approval | undefined, RunError> = Effect.fnUntraced(function* (
  session,
  call,
  probing,
  decidedInline = 0
) {
  const { agent, journal, tools } = session
  const tool = tools.get(call.name)
  const approval = journal.approvals.findLast(({ callId }) => callId === call.id)
  const trail = makeTrail(session, call, tool, approval)
  const answer = (result: ToolResult) => Effect.as(record(session, call, trail, result), undefined)

  if (call.result) return undefined
  if (call.started && !tool?.idempotent && !tool?.callsOutside) return yield* answer(outcomeUnknown)
  if (approval && !letsPass(approval, yield* Clock.currentTimeMillis)) return yield* answer(denied(session, approval))
  if (!tool) return yield* answer(unknownTool(session, call.name))
  if (probing && !agent.isGated(tool) && !tool.mayApprove) return undefined

  const { question, waitsFor } = yield* attempt(session, tool, call, approval, probing, trail)
  const waitFor = (awaited: Approval) =>
    Effect.map(trail.close("approval_required", awaited), (records) => {
      journal.waiting.set(call.id, records)
      return awaited
    })
  if (!question) return waitsFor && (yield* waitFor({ ...waitsFor, callId: call.id }))
  const lineage = yield* CurrentLineage
  const place = {
    owner: ownerOf(session.run.deps.user),
    runId: journal.run.id,
    ...(lineage?.runId === journal.run.id && { rootRunId: lineage.rootRunId }),
    callId: call.id,
    agent: agent.name
  }
  const asked = yield* newApproval(tool, place, question)
  // Changed arguments or a changed row make for a new preview, which the handler has yet to see.
  if (agent.approvalHandler && question.decider === "owner" && decidedInline < (question.rehearsed ? 3 : 1)) {
    yield* decideInline(session, tool, call, asked, trail)
    return yield* advanceCall(session, call, probing, decidedInline + 1)
  }
  return yield* waitFor(asked)
})

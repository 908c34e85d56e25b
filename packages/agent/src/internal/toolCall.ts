import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { CallContext, Progress, Refusal } from "effect-spec-agents"
import { AgentDeps, RunContext, type Tool, ToolError } from "effect-spec-agents/tools"
import type { ToolOutcome } from "../Capability.ts"
import type { Approval } from "../Records.ts"
import { LeaseLost, ownerOf } from "../Repositories.ts"
import { RunError } from "../RunError.ts"
import { approvedArguments, newApproval, type Question, toDecision } from "./approvals.ts"
import { makeExecution } from "./execution.ts"
import { denied, refused, resultEntry, success, unknownTool } from "./results.ts"
import type { Session } from "./session.ts"
import { type Call, outcomeUnknown, type ToolResult } from "./transcript.ts"
import { toPendingApproval } from "./views.ts"

export const hasDefect = (cause: Cause.Cause<unknown>, type: new (...args: never) => unknown): boolean =>
  cause.reasons.some((reason) => Cause.isDieReason(reason) && reason.defect instanceof type)

const record = (session: Session, call: Call, result: ToolResult) =>
  Effect.suspend(() => (call.result ? Effect.void : session.journal.commit(resultEntry(session, call, result))))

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

/** Runs the tool and stores what came of it. It gives the question instead, if the gate has one. */
const attempt = (
  session: Session,
  tool: Tool.Tool,
  call: Call,
  approval: Approval | undefined,
  probing: boolean
): Effect.Effect<Question | undefined, RunError> => {
  const raw = approval ? approvedArguments(approval) : call.params
  const execution = makeExecution(session, tool, call, raw, approval, probing)
  const keepOutput = Effect.suspend(() =>
    execution.output ? record(session, call, success(session, tool, execution.output.value)) : Effect.void
  )

  return Effect.gen(function* () {
    const exit = yield* Effect.exit(wrap(session, tool, call, raw, execution.run))
    const error = Exit.isFailure(exit) && !Cause.hasDies(exit.cause) ? Cause.squash(exit.cause) : undefined
    if (Exit.isFailure(exit) && (error instanceof RunError || hasDefect(exit.cause, LeaseLost))) {
      return yield* Effect.failCause(exit.cause as Cause.Cause<RunError>)
    }
    if (execution.question || probing) return execution.question
    // A write that went through is never reported as failed.
    if (Exit.isFailure(exit) && !tool.readOnly) yield* keepOutput
    const result = Exit.isSuccess(exit)
      ? success(session, tool, exit.value)
      : refused(session, error instanceof ToolError ? error : (yield* Refusal.fromCause(exit.cause)).error)
    yield* record(session, call, result)
    return undefined
  }).pipe(Effect.onError(() => (tool.readOnly ? Effect.void : keepOutput)))
}

const decideInline = Effect.fnUntraced(function* (session: Session, tool: Tool.Tool, call: Call, approval: Approval) {
  const run = session.info({})
  const answer = yield* session.agent.approvalHandler!(toPendingApproval(approval), run)
  const approve = answer.approve === true
  const decision = yield* Effect.result(
    toDecision(approval, tool.revise, run.deps.user.id, approve ? answer : { reason: answer.reason })
  )
  if (decision._tag === "Failure")
    return yield* record(session, call, refused(session, Refusal.fromError(decision.failure).error))
  yield* session.journal.commit({
    approvals: [{ ...approval, status: approve ? "approved" : "denied", decision: decision.success }]
  })
})

/**
 * Takes a call as far as it can go, and gives the approval that it then waits for, if any. While an earlier call of
 * the round waits, this one is only taken to its gate: what it would find now may not be what it finds in its turn.
 */
export const advanceCall: (
  session: Session,
  call: Call,
  probing: boolean,
  mayDecideInline?: boolean
) => Effect.Effect<Approval | undefined, RunError> = Effect.fnUntraced(function* (
  session,
  call,
  probing,
  mayDecideInline = true
) {
  const { agent, journal, tools } = session
  const tool = tools.get(call.name)
  const approval = journal.approvals.findLast(({ callId }) => callId === call.id)
  const answer = (result: ToolResult) => Effect.as(record(session, call, result), undefined)

  if (call.result) return undefined
  if (call.started && !tool?.idempotent) return yield* answer(outcomeUnknown)
  if (approval && approval.status !== "approved" && approval.status !== "used")
    return yield* answer(denied(session, approval))
  if (!tool) return yield* answer(unknownTool(session, call.name))
  if (probing && !agent.isGated(tool) && !tool.mayApprove) return undefined

  const question = yield* attempt(session, tool, call, approval, probing)
  if (!question) return undefined
  const place = {
    owner: ownerOf(session.info({}).deps.user),
    runId: journal.run.id,
    callId: call.id,
    agent: agent.name
  }
  const asked = yield* newApproval(tool, place, question)
  if (agent.approvalHandler && question.decider === "owner" && mayDecideInline) {
    yield* decideInline(session, tool, call, asked)
    return yield* advanceCall(session, call, probing, false)
  }
  return asked
})

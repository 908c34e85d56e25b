import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { CurrentPrincipal } from "effect-spec-agents"
import { AgentStore, type RunEvent, type Runs } from "effect-spec-agents/agent"
import { type Approval, isPending, shownArguments, toPendingApproval } from "#agent"
import type { Descriptor } from "./protocol.ts"

export type Result = Pick<Extract<RunEvent, { type: "tool_result" }>, "result" | "isFailure">

/** An approval as it stands now. */
export interface Asked {
  readonly descriptor: Descriptor
  readonly answer: { readonly approved: boolean; readonly reason?: string } | undefined
  /** A sub-agent's call is not among the run's events, so it gets an id here, and its result once it has one. */
  readonly subCall?: { readonly id: string; readonly result: Result | undefined }
}

const descriptorOf = (approval: Approval): Descriptor => {
  const { id: _, ...shown } = toPendingApproval(approval)
  const { decider, rootRunId, agent, expiresAt } = approval
  return {
    ...shown,
    arguments: shownArguments(approval),
    decider,
    ...(rootRunId && agent && { agent }),
    expiresAt: new Date(expiresAt).toISOString()
  }
}

const answerOf = ({ status, decision }: Approval): Asked["answer"] => {
  if (status === "withdrawn") return { approved: false, reason: "The request was withdrawn." }
  if (status === "pending" || status === "expired") return { approved: false, reason: "The request expired." }
  return { approved: status !== "denied", ...(decision?.reason && { reason: decision.reason }) }
}

/** The approvals of a run and its sub-runs, by id. */
export const askedIn: (
  runId: string
) => Effect.Effect<ReadonlyMap<string, Asked>, Runs.LookupError, AgentStore | CurrentPrincipal> = Effect.fnUntraced(
  function* (runId) {
    const { approvals, runs } = yield* AgentStore
    const [all, now] = [yield* approvals.ofRun(runId), yield* Clock.currentTimeMillis]
    const idOf = (call: Pick<Approval, "runId" | "callId">) => `${call.runId}:${call.callId}`
    const results = new Map<string, Result>()
    for (const subRunId of new Set(all.flatMap((approval) => (approval.runId === runId ? [] : approval.runId!)))) {
      for (const event of yield* runs.events(subRunId, 0)) {
        if (event.type === "tool_result") results.set(idOf({ runId: subRunId, callId: event.callId }), event)
      }
    }
    // A call may be asked about several times, and its result follows the last.
    const last = new Map(all.map((approval) => [idOf(approval), approval]))
    return new Map(
      all.map((approval) => {
        const id = idOf(approval)
        const asked: Asked = {
          descriptor: descriptorOf(approval),
          answer: isPending(approval, now) ? undefined : answerOf(approval),
          ...(approval.runId !== runId && {
            subCall: { id, result: last.get(id) === approval ? results.get(id) : undefined }
          })
        }
        return [approval.id, asked]
      })
    )
  }
)

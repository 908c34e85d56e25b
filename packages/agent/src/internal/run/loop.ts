import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { RunOutcome } from "../../Capability.ts"
import { RunError } from "../../RunError.ts"
import { conclude } from "./conclusion.ts"
import { underBudgets } from "../budget/metering.ts"
import { callModel } from "../model/modelCall.ts"
import { heedHandOver, staySilent } from "./handOver.ts"
import { judgePrompts } from "../conversation/prompts.ts"
import { noteOtherRuns, retakeTurn } from "./otherRuns.ts"
import type { Session } from "./session.ts"
import { advanceCall } from "../call/toolCall.ts"
import type { ToolUse } from "../conversation/transcript.ts"

const mostRefusals = 3
const mostRepeats = 5
const mostReadsAtOnce = 32

/** Reads that were asked for together go together. A write goes alone, so that what follows it sees it. */
const batches = ({ tools }: Session, calls: ReadonlyArray<ToolUse>): ReadonlyArray<ReadonlyArray<ToolUse>> => {
  const reads = (call: ToolUse | undefined) => call !== undefined && tools.get(call.name)?.readOnly !== false
  const all: Array<Array<ToolUse>> = []
  for (const call of calls) {
    if (reads(call) && reads(all.at(-1)?.[0])) all.at(-1)!.push(call)
    else all.push([call])
  }
  return all
}

const stopIfStuck = ({ journal: { transcript, run } }: Session): Effect.Effect<void, RunError> => {
  if (transcript.last.stored.runId !== run.id) return Effect.void
  if (transcript.failures("not_permitted") >= mostRefusals) {
    return new RunError({
      code: "not_permitted",
      message: `The model tried ${mostRefusals} times to do what you may not.`
    })
  }
  if (transcript.last.repeats >= mostRepeats) {
    return new RunError({
      code: "repeated_call",
      message: `The model made the same call ${mostRepeats} times in a row.`
    })
  }
  return Effect.void
}

/** Runs a reply's calls, and notes the approvals that some of them wait for, in the order asked. */
const runRound = Effect.fnUntraced(function* (
  session: Session,
  calls: ReadonlyArray<ToolUse>
): Effect.fn.Return<void, RunError> {
  const { journal, asking } = session
  asking.length = 0
  for (const batch of batches(session, calls)) {
    const probing = asking.length > 0
    const advance = (call: ToolUse) => {
      const startedAt = journal.now()
      return Effect.onExit(advanceCall(session, call, probing), (exit) =>
        Effect.sync(() => {
          if (call.result || Exit.isFailure(exit))
            journal.emit({ type: "tool_span", callId: call.id, tool: call.name, startedAt, endedAt: journal.now() })
        })
      )
    }
    const advanced =
      batch.length === 1
        ? [yield* advance(batch[0]!)]
        : yield* Effect.forEach(batch, advance, { concurrency: mostReadsAtOnce })
    for (const approval of advanced) if (approval) asking.push(approval)
    yield* stopIfStuck(session)
  }
})

/** Reads where the stored run stands, takes a step and commits it. To resume a run is to call this again. */
const loop = Effect.fnUntraced(function* (session: Session): Effect.fn.Return<RunOutcome, RunError> {
  const { journal, agent, asking } = session
  const end = (status: RunOutcome["status"]) => ({ status, text: journal.run.text })
  let rounds = 0
  yield* judgePrompts(session)
  yield* noteOtherRuns(session)
  yield* heedHandOver(session)
  yield* stopIfStuck(session)
  while (true) {
    const open = journal.transcript.openCallsOf(journal.run.id)
    if (open.length > 0) {
      if (rounds++ === (agent.maxToolIterations ?? 10)) return end("step_limit")
      yield* runRound(session, open)
      yield* heedHandOver(session)
      if (asking.length > 0) return end("awaiting_approval")
      continue
    }
    switch (journal.lastStep?.finishReason) {
      case "stop":
        return yield* conclude(session)
      case "content-filter":
        return yield* new RunError({ code: "content_filtered", message: "The model provider withheld the reply." })
      case "length":
      case "pause":
        return end("truncated")
      default:
        if (journal.transcript.isHandedOver) return yield* staySilent(session)
        yield* retakeTurn(session)
        yield* callModel(session)
    }
  }
})

export const runLoop = (session: Session): Effect.Effect<RunOutcome, RunError> =>
  session.agent.capabilities.reduceRight(
    (next, { wrapRun }) => (wrapRun ? Effect.suspend(() => wrapRun(next, session.run)) : next),
    underBudgets(session, loop(session))
  )

import { useMutation } from "@tanstack/react-query"
import type { Run } from "effect-spec-agents/agent"
import { useMemo, useState } from "react"
import { resumeRun, useRun } from "../api/runs.ts"
import { ApprovalCard } from "../approvals/ApprovalCard.tsx"
import { Problem } from "../parts/states.tsx"
import { Value } from "../parts/values.tsx"
import { partsOf, type Turn } from "./turns.ts"
import { TurnView } from "./TurnView.tsx"

type Live = ReturnType<typeof useRun>

const turnsAtOnce = 30

const endings: Partial<Record<Run["status"], string>> = {
  cancelled: "Stopped.",
  truncated: "The reply was cut off at the model's length limit.",
  step_limit: "The agent has taken as many steps as it may at once."
}

export const isUnderWay = (run: Run | undefined): boolean =>
  run?.status === "running" || run?.status === "awaiting_approval"

/** A turn that may go on is drawn from its run's events, so it looks the same live and after a reload. */
const FollowedTurn = ({ turn, live: { events, run, error, refresh } }: { turn: Turn; live: Live }) => {
  const parts = useMemo(() => partsOf(events), [events])
  const goOn = useMutation({ mutationFn: () => resumeRun(turn.runId), onSuccess: refresh })
  const ending = run && endings[run.status]
  return (
    <TurnView turn={events.length > 0 ? { ...turn, parts } : turn} isLive={!run || isUnderWay(run)}>
      {run?.output !== undefined && (
        <div className="card padded">
          <Value value={run.output} />
        </div>
      )}
      {run?.approvals.map((approval) => (
        <ApprovalCard key={approval.id} approval={approval} />
      ))}
      {isUnderWay(run) && run?.approvals.length === 0 && (
        <span className="working" role="status" aria-label="Working">
          <i />
          <i />
          <i />
        </span>
      )}
      {ending && (
        <p className="notice">
          <span>{ending}</span>
          {run.status === "step_limit" && <button onClick={() => goOn.mutate()}>Continue</button>}
        </p>
      )}
      <Problem error={error ?? goOn.error ?? (run?.status === "failed" ? new Error(run.error?.message) : undefined)} />
    </TurnView>
  )
}

/** An earlier turn's call may still wait for staff. */
const hasOpenCall = ({ parts }: Turn) => parts.some((part) => part.type === "call" && !part.outcome)

const OpenTurn = ({ turn }: { turn: Turn }) => <FollowedTurn turn={turn} live={useRun(turn.runId, true)} />

export const Transcript = ({ turns, live }: { turns: ReadonlyArray<Turn>; live: Live }) => {
  const [from, setFrom] = useState(Math.max(0, turns.length - turnsAtOnce))
  const newest = turns.at(-1)
  return (
    <>
      {from > 0 && <button onClick={() => setFrom(Math.max(0, from - turnsAtOnce))}>Show earlier messages</button>}
      <div role="log" aria-label="Conversation" aria-busy={live.run?.status === "running"}>
        {turns
          .slice(from, -1)
          .map((turn) =>
            hasOpenCall(turn) ? <OpenTurn key={turn.runId} turn={turn} /> : <TurnView key={turn.runId} turn={turn} />
          )}
        {newest && <FollowedTurn key={newest.runId} turn={newest} live={live} />}
      </div>
    </>
  )
}

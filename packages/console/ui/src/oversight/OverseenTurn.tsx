import type { RunStatus } from "effect-spec-agents/agent"
import type { Turn } from "../chat/turns.ts"
import { TurnView } from "../chat/TurnView.tsx"
import { Status } from "../parts/layout.tsx"
import { RunLink } from "../runs/RunLink.tsx"

/** Someone else's turn. An overseer has no events to follow, only its messages and its run's status. */
export const OverseenTurn = ({ turn, status }: { turn: Turn; status: RunStatus | undefined }) => (
  <TurnView turn={turn} isLive={status === "running" || status === "awaiting_approval"}>
    {status && status !== "completed" && (
      <RunLink runId={turn.runId}>
        <Status code={status} />
      </RunLink>
    )}
  </TurnView>
)

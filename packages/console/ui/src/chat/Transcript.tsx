import { useState } from "react"
import { fatesOf } from "./plans.ts"
import type { Turn } from "./turns.ts"
import { type Slots, TurnView } from "./TurnView.tsx"

const turnsAtOnce = 30

/** Anyone's conversation. It fetches nothing. */
export const Transcript = ({ turns, slots }: { turns: ReadonlyArray<Turn>; slots?: Slots }) => {
  const [from, setFrom] = useState(Math.max(0, turns.length - turnsAtOnce))
  const fates = fatesOf(turns)
  return (
    <>
      {from > 0 && <button onClick={() => setFrom(Math.max(0, from - turnsAtOnce))}>Show earlier messages</button>}
      <div role="log" aria-label="Conversation" aria-busy={turns.at(-1)?.run?.status === "running"}>
        {turns.slice(from).map((turn) => (
          <TurnView key={turn.runId} turn={turn} fates={fates} slots={slots} />
        ))}
      </div>
    </>
  )
}

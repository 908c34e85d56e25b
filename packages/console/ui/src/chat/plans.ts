import { mayGoOn } from "../api/runs.ts"
import type { Call, Turn } from "./turns.ts"

/** What became of each step of the conversation's plans, by its call's id. A plan may span turns. */
export const fatesOf = (turns: ReadonlyArray<Turn>): ReadonlyMap<string, "planned" | "applied" | "not_applied"> => {
  const fates = new Map<string, "planned" | "applied" | "not_applied">()
  let steps: Array<Call> = []
  for (const { parts, run } of turns) {
    for (const call of parts.filter((part) => part.type === "call")) {
      const { id, tool, outcome } = call
      if (outcome?.isPlanned) {
        steps.push(call)
        fates.set(id, "planned")
      } else if (tool === "apply_plan" && !outcome && (!run || mayGoOn(run.status))) {
        // It waits for a decision, so later steps begin another plan.
        steps = []
      } else if (tool === "apply_plan" || (tool === "discard_plan" && outcome?.isFailure === false)) {
        const isApplied = tool === "apply_plan" && outcome?.isFailure === false
        for (const step of steps) fates.set(step.id, isApplied ? "applied" : "not_applied")
        // A request that was stopped leaves the plan as it was, and a later one may apply it.
        if (outcome) steps = []
      }
    }
  }
  return fates
}

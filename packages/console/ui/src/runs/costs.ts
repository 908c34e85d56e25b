import { path, request } from "../api/http.ts"
import { eventsOf } from "../api/runs.ts"
import type { RunCost } from "../api/wire.ts"
import { type Span, spansOf } from "./spans.ts"

export const subRunsOf = (spans: ReadonlyArray<Span>): ReadonlyArray<string> => [
  ...new Set(spans.flatMap(({ subRunId }) => subRunId ?? []))
]

/** A run's cost with its sub-runs', as its tokens are counted. It is `null` if any model had no price. */
export const wholeCost = async (runId: string, known?: ReadonlyArray<string>): Promise<number | null> => {
  const subRuns = known ?? subRunsOf(spansOf(await eventsOf(runId), undefined))
  const own = request<RunCost>(path`/runs/${runId}/cost`).then(({ usd }) => usd)
  const costs = await Promise.all([own, ...subRuns.map((id) => wholeCost(id))])
  return costs.reduce((sum, usd) => (sum === null || usd === null ? null : sum + usd))
}

import { keepPreviousData, useQuery } from "@tanstack/react-query"
import { useEffect, useState } from "react"
import { path, request } from "../api/http.ts"
import { eventsOf, mayGoOn, useRuns } from "../api/runs.ts"
import type { RunCost } from "../api/wire.ts"
import { dollars } from "../parts/format.ts"
import { type Span, spansOf } from "./spans.ts"

/** The time, which moves on while `isTicking`. */
export const useNow = (isTicking: boolean): number => {
  const [now, setNow] = useState(Date.now)
  useEffect(() => {
    if (!isTicking) return
    const timer = setInterval(() => setNow(Date.now()), 500)
    return () => clearInterval(timer)
  }, [isTicking])
  return now
}

/** One's own run, with its spans, which have their costs where the app serves those. */
export const useTrace = (runId: string) => {
  const { events = [], run, error } = useRuns([runId]).get(runId) ?? {}
  const { data: cost } = useQuery({
    queryKey: ["cost", runId, events.filter(({ type }) => type === "model_span").length, run?.status],
    queryFn: () => request<RunCost>(path`/runs/${runId}/cost`),
    enabled: run !== undefined,
    placeholderData: keepPreviousData
  })
  const now = useNow(mayGoOn(run?.status))
  const spansFrom = (askedAt?: number) => spansOf(events, cost, { now, status: run?.status, askedAt })
  return { run, events, error, cost, spansFrom }
}

export const subRunsOf = (spans: ReadonlyArray<Span>): ReadonlyArray<string> => [
  ...new Set(spans.flatMap(({ subRunId }) => subRunId ?? []))
]

/** It is `null` if any part had no price. */
export const sumOf = (costs: ReadonlyArray<number | null>): number | null =>
  costs.reduce((sum, usd) => (sum === null || usd === null ? null : sum + usd), 0)

/** A run's cost with its sub-runs', as its tokens are counted. */
export const wholeCost = async (runId: string, known?: ReadonlyArray<string>): Promise<number | null> => {
  const subRuns = known ?? subRunsOf(spansOf(await eventsOf(runId), undefined, { now: 0, status: undefined }))
  const own = request<RunCost>(path`/runs/${runId}/cost`).then(({ usd }) => usd)
  return sumOf(await Promise.all([own, ...subRuns.map((id) => wholeCost(id))]))
}

export const costInWords = (usd: number | null | undefined): string =>
  usd === undefined ? "–" : usd === null ? "Not priced" : dollars(usd)

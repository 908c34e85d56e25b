import type { Execution } from "effect-spec-agents/workflows"
import { plainly } from "../parts/failures.ts"
import { tokensOf } from "../parts/format.ts"
import type { Span } from "./spans.ts"

const kinds = { phase: "phase", subworkflow: "phase", agent: "agent", human: "wait", step: "tool" } as const

/** The steps of a workflow, each under its phase. One that has not ended is drawn up to `now`. */
export const executionSpans = (
  { steps, endedAt: end }: Pick<Execution, "steps" | "endedAt">,
  now: number,
  runs: ReadonlyMap<string, { readonly usd: number | null | undefined; readonly spans: ReadonlyArray<Span> }>
): ReadonlyArray<Span> => {
  const under = (parent: string | undefined): ReadonlyArray<Span> =>
    steps
      .filter(({ parentId }) => parentId === parent)
      .map(({ id, kind, name, status, startedAt, endedAt = end, runId, usage, error }) => ({
        kind: kind === "agent" && status === "waiting" ? "wait" : kinds[kind],
        name,
        startedAt: Date.parse(startedAt),
        endedAt: endedAt ? Date.parse(endedAt) : now,
        note: status === "waiting" ? "Waiting" : undefined,
        isFailure: status === "failed",
        ...(usage && { tokens: tokensOf(usage) }),
        runId,
        usd: runs.get(runId ?? "")?.usd,
        parts: runs.get(runId ?? "")?.spans,
        children: kinds[kind] === "phase" ? under(id) : [],
        details: { status, ...usage, ...(error && { error: plainly(error) }) }
      }))
  return under(undefined)
}

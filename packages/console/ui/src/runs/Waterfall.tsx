import { useQuery } from "@tanstack/react-query"
import { Bot, Flag, Hourglass, Sparkles, Wrench } from "lucide-react"
import type { ReactNode } from "react"
import { path, request } from "../api/http.ts"
import { useRun } from "../api/runs.ts"
import type { RunCost } from "../api/wire.ts"
import { count, dollars, duration } from "../parts/format.ts"
import { Fold } from "../parts/layout.tsx"
import { Problem } from "../parts/states.tsx"
import { Code, Value } from "../parts/values.tsx"
import { RunLink } from "./RunLink.tsx"
import { type Scale, type Span, spansOf } from "./spans.ts"

const icons = { model: Sparkles, tool: Wrench, agent: Bot, wait: Hourglass, phase: Flag }

/** A run with its spans, which have their costs where the app serves those. */
export const useTrace = (runId: string) => {
  const { events, run, error } = useRun(runId)
  const { data: cost } = useQuery({
    queryKey: ["cost", runId, events.filter(({ type }) => type === "model_span").length, run?.status],
    queryFn: () => request<RunCost>(path`/runs/${runId}/cost`),
    enabled: run !== undefined
  })
  return { run, error, cost, spans: spansOf(events, cost) }
}

const SubRun = ({ runId, scale }: { runId: string; scale: Scale }) => {
  const { spans, error } = useTrace(runId)
  return (
    <div className="nested">
      <Problem error={error} />
      <Rows spans={spans} scale={scale} />
    </div>
  )
}

const Rows = ({ spans, scale }: { spans: ReadonlyArray<Span>; scale: Scale }): ReactNode =>
  spans.map((span, at) => {
    const [Icon, from, to] = [icons[span.kind], scale.at(span.startedAt), scale.at(span.endedAt)]
    const summary = (
      <>
        <span className="row name">
          <Icon />
          <span className="clip">{span.name}</span>
          {span.note && <span className="badge warn">{span.note}</span>}
          {span.isFailure && <span className="badge bad">Failed</span>}
        </span>
        <span className="track">
          <i
            className={span.isFailure ? "failed" : span.kind}
            style={{ left: `${from * 100}%`, width: `${(to - from) * 100}%` }}
          />
        </span>
        <span className="number">{duration(span.endedAt - span.startedAt)}</span>
        <span className="number">{span.tokens !== undefined && count(span.tokens)}</span>
        <span className="number">{typeof span.usd === "number" && dollars(span.usd)}</span>
      </>
    )
    return (
      <div key={at}>
        <Fold className="span" summary={summary}>
          {span.kind === "tool" ? <Code value={span.details} /> : <Value value={span.details} />}
          {span.runId && <RunLink runId={span.runId}>View run</RunLink>}
        </Fold>
        {span.children && (
          <div className="nested">
            <Rows spans={span.children} scale={scale} />
          </div>
        )}
        {span.subRunId && <SubRun runId={span.subRunId} scale={scale} />}
      </div>
    )
  })

export const Waterfall = (props: { spans: ReadonlyArray<Span>; scale: Scale }) => (
  <section className="card waterfall" aria-label="Waterfall">
    <header className="label">
      <span />
      <span>Step</span>
      <span className="track" />
      <span className="number">Time</span>
      <span className="number">Tokens</span>
      <span className="number">Cost</span>
    </header>
    <Rows {...props} />
  </section>
)

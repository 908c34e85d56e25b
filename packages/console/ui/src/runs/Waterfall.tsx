import { Bot, Flag, Hourglass, Sparkles, Wrench } from "lucide-react"
import type { ComponentType, ReactNode } from "react"
import { count, dollars, duration } from "../parts/format.ts"
import { Fold } from "../parts/layout.tsx"
import { Code, Value } from "../parts/values.tsx"
import { RunLink } from "./RunLink.tsx"
import { isWait, type Scale } from "./scale.ts"
import type { Span } from "./spans.ts"

const icons = { model: Sparkles, tool: Wrench, agent: Bot, wait: Hourglass, retry: Hourglass, phase: Flag }

interface Props {
  readonly spans: ReadonlyArray<Span>
  readonly scale: Scale
  /** Draws the rows of a sub-run, for a reader who may follow one. */
  readonly SubRun?: ComponentType<{ runId: string; scale: Scale }> | undefined
}

export const Rows = ({ spans, scale, SubRun }: Props): ReactNode =>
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
        <span className="number">
          {isWait(span) && span.note === "Stopped" ? "–" : duration(span.endedAt - span.startedAt)}
        </span>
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
        {SubRun && span.subRunId && (
          <div className="nested">
            <SubRun runId={span.subRunId} scale={scale} />
          </div>
        )}
      </div>
    )
  })

export const Waterfall = (props: Props) => (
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

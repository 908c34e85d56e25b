import { ChevronLeft, ChevronRight } from "lucide-react"
import { type ReactNode, useState } from "react"
import { Link } from "wouter"
import { count, inWords } from "./format.ts"

export const Page = (props: {
  title: string
  lead?: ReactNode
  actions?: ReactNode
  back?: string
  children: ReactNode
}) => (
  <div className="scroll" tabIndex={0}>
    <div className="page">
      {props.back && (
        <Link href={props.back} className="back">
          <ChevronLeft /> All {props.back.split("/").at(-1)}
        </Link>
      )}
      <header className="heading">
        <div>
          <h1>{props.title}</h1>
          {props.lead && <p className="muted">{props.lead}</p>}
        </div>
        {props.actions}
      </header>
      {props.children}
    </div>
  </div>
)

const tones: Readonly<Record<string, string>> = {
  ok: "good",
  completed: "good",
  active: "good",
  running: "info",
  with_agent: "",
  paused: "",
  withdrawn: "",
  expired: "",
  handed_over: "warn",
  planned: "info",
  applied: "good",
  not_applied: "",
  cancelled: "",
  awaiting_approval: "warn",
  approval_required: "warn",
  waiting: "warn",
  blocked: "warn",
  step_limit: "warn",
  truncated: "warn"
}

/** A run's status or a call's outcome. */
export const Status = ({ code }: { code: string }) => (
  <span className={`badge ${tones[code] ?? "bad"}`}>{code === "ok" ? "OK" : inWords(code)}</span>
)

export const Figures = ({ figures }: { figures: Readonly<Record<string, ReactNode>> }) => (
  <dl className="figures">
    {Object.entries(figures).map(([name, value]) => (
      <div key={name} className="card">
        <dt>{name}</dt>
        <dd>{value}</dd>
      </div>
    ))}
  </dl>
)

export const Pager = ({ page, hasNext, go }: { page: number; hasNext: boolean; go: (page: number) => void }) =>
  (page > 1 || hasNext) && (
    <nav className="row pager" aria-label="Pages">
      <button aria-label="Previous page" disabled={page === 1} onClick={() => go(page - 1)}>
        <ChevronLeft />
      </button>
      <span className="muted">Page {count(page)}</span>
      <button aria-label="Next page" disabled={!hasNext} onClick={() => go(page + 1)}>
        <ChevronRight />
      </button>
    </nav>
  )

/** Builds its content only once it is open. */
export const Fold = ({
  summary,
  className = "",
  children
}: {
  summary: ReactNode
  className?: string
  children: ReactNode
}) => {
  const [isOpen, setOpen] = useState(false)
  return (
    <details className={`fold ${className}`} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRight className="chevron" />
        {summary}
      </summary>
      {isOpen && <div className="stack folded">{children}</div>}
    </details>
  )
}

export const Choice = <A extends string>(props: {
  label: string
  value: A
  options: Readonly<Record<A, string>>
  set: (value: A) => void
}) => (
  <div className="choice" role="group" aria-label={props.label}>
    {(Object.keys(props.options) as Array<A>).map((value) => (
      <button key={value} aria-pressed={value === props.value} onClick={() => props.set(value)}>
        {props.options[value]}
      </button>
    ))}
  </div>
)

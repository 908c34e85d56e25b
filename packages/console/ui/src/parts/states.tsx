import type { UseQueryResult } from "@tanstack/react-query"
import { CircleAlert, CircleCheck, Info, Lock, type LucideIcon, TriangleAlert, Unplug } from "lucide-react"
import type { ReactNode } from "react"
import { statusOf } from "../api/http.ts"
import { signInWith } from "../api/token.ts"
import { type Failure, plainly } from "./failures.ts"

export const Empty = ({ icon: Icon, title, children }: { icon: LucideIcon; title: string; children?: ReactNode }) => (
  <div className="empty">
    <span className="emblem">
      <Icon />
    </span>
    <h2>{title}</h2>
    <p>{children}</p>
  </div>
)

export const Loading = () => (
  <div className="skeleton" role="status" aria-label="Loading">
    <i />
    <i />
    <i />
  </div>
)

const icons = { good: CircleCheck, bad: CircleAlert, warn: TriangleAlert, neutral: Info }

export type Tone = keyof typeof icons

/** The one way to say how something turned out. Draw it from current state, so that it goes when that does. */
export const Notice = ({ tone, action, children }: { tone: Tone; action?: ReactNode; children: ReactNode }) => {
  const Icon = icons[tone]
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon />
      <span>{children}</span>
      {action}
    </div>
  )
}

interface ProblemProps {
  readonly error: Failure | null | undefined
  readonly retry?: (() => unknown) | undefined
  /** For an overseer: what lies behind it. */
  readonly cause?: string | undefined
}

/** The one way to show a failure. Give it the failure itself, whose code decides the words. */
export const Problem = ({ error, retry, cause }: ProblemProps) => {
  if (!error) return null
  const action =
    statusOf(error) === 401 ? (
      <button type="button" onClick={() => signInWith(undefined)}>
        Sign in
      </button>
    ) : (
      retry && (
        <button type="button" onClick={() => retry()}>
          Try again
        </button>
      )
    )
  return (
    <Notice tone="bad" action={action}>
      {plainly(error)}
      {cause && <small className="cause text">{cause}</small>}
    </Notice>
  )
}

interface LoadedProps<A> {
  readonly query: Pick<UseQueryResult<A>, "data" | "error"> & { readonly refetch: () => unknown }
  /** What is loaded, such as "the audit log". With it, a 404 means that the app does not serve it. */
  readonly what?: string
  readonly children: (data: A) => ReactNode
}

/** A query's data, or why there is none. */
export const Loaded = <A,>({ query: { data, error, refetch }, what, children }: LoadedProps<A>) => {
  if (what && statusOf(error) === 403) {
    return (
      <Empty icon={Lock} title="Not open to you">
        Your account may not read {what}.
      </Empty>
    )
  }
  if (what && statusOf(error) === 404) {
    return (
      <Empty icon={Unplug} title="Not set up">
        This app does not serve {what}.
      </Empty>
    )
  }
  return (
    <>
      <Problem error={error} retry={refetch} />
      {data === undefined ? !error && <Loading /> : children(data)}
    </>
  )
}

import type { UseQueryResult } from "@tanstack/react-query"
import { CircleAlert, Lock, type LucideIcon, Unplug } from "lucide-react"
import type { ReactNode } from "react"
import { statusOf } from "../api/http.ts"
import { signInWith } from "../api/token.ts"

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

export const Problem = ({ error, retry }: { error: Error | null | undefined; retry?: () => unknown }) =>
  error && (
    <div className="notice bad" role="alert">
      <CircleAlert />
      <span>{statusOf(error) === 401 ? "You are no longer signed in." : error.message}</span>
      {statusOf(error) === 401 ? (
        <button onClick={() => signInWith(undefined)}>Sign in</button>
      ) : (
        retry && <button onClick={() => retry()}>Try again</button>
      )}
    </div>
  )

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

import { keepPreviousData, useQuery } from "@tanstack/react-query"
import type { OutputPage } from "effect-spec-agents"
import type { ExecutionSummary } from "effect-spec-agents/workflows"
import { useState } from "react"
import { Link } from "wouter"
import { keepFresh } from "../api/conversations.ts"
import { path, request, statusOf } from "../api/http.ts"
import { fromNow, inWords } from "../parts/format.ts"
import { Pager, Status } from "../parts/layout.tsx"
import { Problem } from "../parts/states.tsx"

/** Nothing, unless the app serves workflows and the person has started one. */
export const Executions = () => {
  const [page, setPage] = useState(1)
  const { data, error, refetch } = useQuery({
    queryKey: ["executions", page],
    queryFn: () => request<OutputPage<ExecutionSummary>>(`/executions?limit=5&count=false&page=${page}`),
    placeholderData: keepPreviousData,
    refetchInterval: keepFresh
  })
  if (!data?.items.length) return statusOf(error) !== 404 && <Problem error={error} retry={refetch} />
  return (
    <>
      <h2>Workflows</h2>
      <ul className="card rows">
        {data.items.map(({ id, workflow, status, createdAt }) => (
          <li key={id}>
            <Link href={path`/runs/workflows/${id}`}>
              <span className="grow">
                <span className="clip">{inWords(workflow)}</span>
                <small className="muted">{fromNow(createdAt)}</small>
              </span>
              <Status code={status} />
            </Link>
          </li>
        ))}
      </ul>
      <Pager {...data} go={setPage} />
      <h2>Prompts</h2>
    </>
  )
}

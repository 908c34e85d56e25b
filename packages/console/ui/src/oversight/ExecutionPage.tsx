import { useQuery } from "@tanstack/react-query"
import { path, request } from "../api/http.ts"
import type { OverseenExecution } from "../api/oversight.ts"
import { count, duration, inWords, moment, tokensOf } from "../parts/format.ts"
import { Figures, Page, Status } from "../parts/layout.tsx"
import { Loaded } from "../parts/states.tsx"
import { Value } from "../parts/values.tsx"
import { executionSpans } from "../runs/executionSpans.ts"
import { scaleOf } from "../runs/scale.ts"
import { Waterfall } from "../runs/Waterfall.tsx"
import { WhyFailed } from "../runs/WhyFailed.tsx"

export const ExecutionPage = ({ id }: { id: string }) => {
  const route = path`/oversight/executions/${id}`
  const query = useQuery({
    queryKey: [route],
    queryFn: () => request<OverseenExecution>(route),
    refetchInterval: ({ state }) => state.data?.status === "running" && 5000
  })
  return (
    <Page
      title={inWords(query.data?.workflow ?? "workflow")}
      back="/oversight/workflows"
      lead={<span className="mono">{id}</span>}
    >
      <Loaded query={query}>
        {({ ownerId, status, usage, error, args, steps, createdAt, endedAt }) => {
          const shown = steps.map(({ error, ...step }) => ({
            ...step,
            ...(step.kind === "human" && { name: `A question for ${ownerId}` }),
            ...(error && { error: { ...error, message: "" } })
          }))
          const spans = executionSpans({ steps: shown, ...(endedAt && { endedAt }) }, query.dataUpdatedAt, new Map())
          const end = endedAt ? Date.parse(endedAt) : query.dataUpdatedAt
          return (
            <>
              <WhyFailed error={error} />
              <Figures
                figures={{
                  Status: <Status code={status} />,
                  "Total time": duration(Math.max(0, end - Date.parse(createdAt))),
                  Tokens: count(tokensOf(usage))
                }}
              />
              <p className="muted">
                Started by <bdi>{ownerId}</bdi> on {moment(createdAt)}
              </p>
              <Waterfall spans={spans} scale={scaleOf(spans)} />
              <div className="card padded">
                <Value value={{ arguments: args }} />
              </div>
            </>
          )
        }}
      </Loaded>
    </Page>
  )
}

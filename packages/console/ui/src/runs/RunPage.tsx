import { useQuery } from "@tanstack/react-query"
import { Link } from "wouter"
import { path } from "../api/http.ts"
import { count, dollars, duration, tokensOf } from "../parts/format.ts"
import { Figures, Page, Status } from "../parts/layout.tsx"
import { Loading, Problem } from "../parts/states.tsx"
import { subRunsOf, wholeCost } from "./costs.ts"
import { scaleOf } from "./spans.ts"
import { useTrace, Waterfall } from "./Waterfall.tsx"

export const RunPage = ({ id }: { id: string }) => {
  const { run, error, cost, spans } = useTrace(id)
  const scale = scaleOf(spans)
  const subRuns = subRunsOf(spans)
  const { data: usd } = useQuery({
    queryKey: ["whole cost", id, cost?.usd, subRuns],
    queryFn: () => wholeCost(id, subRuns),
    enabled: cost !== undefined
  })
  return (
    <Page
      title="Run"
      back="/runs"
      lead={<span className="mono">{id}</span>}
      actions={
        run && (
          <Link className="button" href={path`/chat/${run.conversationId}`}>
            Open conversation
          </Link>
        )
      }
    >
      <Problem error={error ?? (run?.error && new Error(run.error.message))} />
      {run ? (
        <>
          <Figures
            figures={{
              Status: <Status code={run.status} />,
              "Working time": duration(scale.length),
              Tokens: count(tokensOf(run.usage)),
              Cost: usd === undefined ? "–" : usd === null ? "No price" : dollars(usd)
            }}
          />
          <Waterfall spans={spans} scale={scale} />
        </>
      ) : (
        !error && <Loading />
      )}
    </Page>
  )
}

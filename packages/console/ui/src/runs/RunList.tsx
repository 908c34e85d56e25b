import { keepPreviousData, queryOptions, useInfiniteQuery, useQueries, useQuery } from "@tanstack/react-query"
import type { Run } from "effect-spec-agents/agent"
import { Activity } from "lucide-react"
import { useState } from "react"
import { Link } from "wouter"
import { conversationsQuery, keepFresh, threadQuery } from "../api/conversations.ts"
import { path, request } from "../api/http.ts"
import { mayGoOn } from "../api/runs.ts"
import type { Turn } from "../chat/turns.ts"
import { fromNow, plural, tokensOf } from "../parts/format.ts"
import { Page, Status } from "../parts/layout.tsx"
import { Empty, Loaded, Loading, Problem } from "../parts/states.tsx"
import { Executions } from "./Executions.tsx"

const runsAtOnce = 20

const Row = ({ turn: { runId, prompt, createdAt, parts, run: ending }, agent }: { turn: Turn; agent: string }) => {
  const { data: run } = useQuery({
    queryKey: ["run", runId, ending?.status],
    queryFn: () => request<Run>(path`/runs/${runId}`),
    placeholderData: keepPreviousData
  })
  return (
    <li>
      <Link href={path`/runs/${runId}`}>
        <span className="grow">
          <span className="clip">{prompt.slice(0, 200) || "Attachments"}</span>
          <small className="muted">
            {agent} · {fromNow(createdAt)} · {plural(parts.filter(({ type }) => type === "call").length, "tool call")}
            {run && ` · ${plural(tokensOf(run.usage), "token")}`}
          </small>
        </span>
        {ending && <Status code={ending.status} />}
      </Link>
    </li>
  )
}

export const RunList = () => {
  const [shown, setShown] = useState(runsAtOnce)
  const query = useInfiniteQuery(conversationsQuery)
  const conversations = query.data?.pages.flatMap(({ items }) => items) ?? []
  const turns = useQueries({
    queries: conversations.map(({ id, updatedAt }) =>
      queryOptions({
        ...threadQuery(id),
        // Only a conversation that has a run to go on, or has been used since it was read, is read again.
        refetchInterval: (query) => {
          const { messages = [], turns = [] } = query.state.data ?? {}
          const isBehind = (messages.at(-1)?.createdAt ?? "") < updatedAt
          return (isBehind || turns.some(({ run }) => mayGoOn(run?.status))) && keepFresh(query)
        }
      })
    )
  })
  const runs = conversations
    .flatMap(({ agent }, at) => (turns[at]?.data?.turns ?? []).map((turn) => ({ turn, agent })))
    .sort((a, b) => b.turn.createdAt.localeCompare(a.turn.createdAt))
  const showMore = () => {
    setShown(shown + runsAtOnce)
    if (query.hasNextPage) void query.fetchNextPage()
  }
  return (
    <Page title="Runs" lead="What the agents did with each of your prompts, step by step.">
      <Executions />
      <Problem error={turns.find(({ error }) => error)?.error} />
      <Loaded query={query} what="runs">
        {() =>
          runs.length > 0 ? (
            <ul className="card rows">
              {runs.slice(0, shown).map((run) => (
                <Row key={run.turn.runId} {...run} />
              ))}
            </ul>
          ) : turns.some(({ isPending }) => isPending) ? (
            <Loading />
          ) : (
            <Empty icon={Activity} title="No runs yet">
              <Link href="/chat">Start a chat</Link>, and its runs appear here.
            </Empty>
          )
        }
      </Loaded>
      {(runs.length > shown || query.hasNextPage) && <button onClick={showMore}>Show older</button>}
    </Page>
  )
}

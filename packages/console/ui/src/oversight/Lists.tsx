import { Activity, MessagesSquare, Workflow } from "lucide-react"
import type { ReactNode } from "react"
import { Link, useLocation } from "wouter"
import { useOverview } from "../api/catalog.ts"
import { path } from "../api/http.ts"
import {
  conversationPath,
  type ExecutionSummary,
  type OverseenConversation,
  type RunSummary,
  runPath,
  useWatch
} from "../api/oversight.ts"
import { fromNow, inWords } from "../parts/format.ts"
import { Page, Status } from "../parts/layout.tsx"
import { type Filter, Listing, period } from "../parts/Listing.tsx"
import { Loading } from "../parts/states.tsx"

const wordsFor = (codes: ReadonlyArray<string>) => Object.fromEntries(codes.map((code) => [code, inWords(code)]))

const ownerId: Filter = { label: "Person", placeholder: "Anyone" }
const useAgentFilter = (): Filter => ({ label: "Agent", suggestions: useOverview().agents.map(({ name }) => name) })

const Tabs = ({ children }: { children: ReactNode }) => {
  const [[location], { features }] = [useLocation(), useOverview()]
  const tabs = {
    "/oversight/conversations": "Conversations",
    "/oversight/runs": "Runs",
    ...(features.includes("workflow_oversight") && { "/oversight/workflows": "Workflows" })
  }
  return (
    <Page
      title="Oversight"
      lead="What everyone has asked of the agents. Each look that you take is in the audit log."
      actions={
        <nav className="choice tabs" aria-label="Oversight">
          {Object.entries(tabs).map(([href, name]) => (
            <Link key={href} href={href} className="button" aria-current={href === location ? "page" : undefined}>
              {name}
            </Link>
          ))}
        </nav>
      }
    >
      {children}
    </Page>
  )
}

const Row = (props: { href: string; ownerId: string; what: string; at: string; status: string }) => (
  <li>
    <Link href={props.href}>
      <span className="grow">
        <span className="clip">{props.ownerId}</span>
        <small className="muted">
          {props.what} · {fromNow(props.at)}
        </small>
      </span>
      <Status code={props.status} />
    </Link>
  </li>
)

export const ConversationList = () => {
  const route = "/oversight/conversations"
  const [agent, { hasLooked }] = [useAgentFilter(), useWatch(route)]
  const status = { label: "Status", options: wordsFor(["handed_over", "with_agent"]) }
  return (
    <Tabs>
      {hasLooked ? (
        <Listing<OverseenConversation>
          route={route}
          what="other people's conversations"
          filters={{ ownerId, agent, status, ...period }}
          empty={{ icon: MessagesSquare, title: "No conversations", text: "Nobody has talked to an agent yet." }}
        >
          {(conversations) => (
            <ul className="card rows">
              {conversations.map((it) => {
                const href = conversationPath(it)
                return <Row key={href} {...it} href={href} what={inWords(it.agent)} at={it.updatedAt} />
              })}
            </ul>
          )}
        </Listing>
      ) : (
        <Loading />
      )}
    </Tabs>
  )
}

const runStatuses = ["running", "awaiting_approval", "completed", "failed", "cancelled", "truncated", "step_limit"]

export const RunList = () => (
  <Tabs>
    <Listing<RunSummary>
      route="/oversight/runs"
      what="other people's runs"
      filters={{
        ownerId,
        agent: useAgentFilter(),
        status: { label: "Status", options: wordsFor(runStatuses) },
        ...period
      }}
      empty={{ icon: Activity, title: "No runs", text: "No agent has run yet." }}
      timeOf={({ createdAt }) => createdAt}
      isChanging={({ status }) => status === "running"}
    >
      {(runs) => (
        <ul className="card rows">
          {runs.map((run) => (
            <Row
              key={run.id}
              {...run}
              href={runPath(run.id)}
              what={inWords(run.agent) + (run.partOf ? ", as part of other work" : "")}
              at={run.createdAt}
            />
          ))}
        </ul>
      )}
    </Listing>
  </Tabs>
)

const executionStatuses = ["running", "waiting", "blocked", "completed", "failed", "cancelled"]

export const ExecutionList = () => (
  <Tabs>
    <Listing<ExecutionSummary>
      route="/oversight/executions"
      what="other people's workflows"
      filters={{
        ownerId,
        workflow: { label: "Workflow" },
        status: { label: "Status", options: wordsFor(executionStatuses) },
        ...period
      }}
      empty={{ icon: Workflow, title: "No workflows", text: "Nobody has started one yet." }}
      timeOf={({ createdAt }) => createdAt}
      isChanging={({ status }) => status === "running"}
    >
      {(executions) => (
        <ul className="card rows">
          {executions.map((it) => (
            <Row
              key={it.id}
              {...it}
              href={path`/oversight/workflows/${it.id}`}
              what={inWords(it.workflow)}
              at={it.createdAt}
            />
          ))}
        </ul>
      )}
    </Listing>
  </Tabs>
)

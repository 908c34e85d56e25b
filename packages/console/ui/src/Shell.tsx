import { useQuery } from "@tanstack/react-query"
import {
  Activity,
  Blocks,
  Brain,
  ChartColumn,
  Inbox as InboxIcon,
  LogOut,
  MessageSquare,
  ScrollText
} from "lucide-react"
import { useEffect } from "react"
import { Link, Redirect, Route, Switch, useLocation } from "wouter"
import icon from "../icon.svg"
import { type Overview, overviewQuery } from "./api/catalog.ts"
import { statusOf } from "./api/http.ts"
import { inboxQuery } from "./api/queries.ts"
import { signInWith, token } from "./api/token.ts"
import { Inbox } from "./approvals/Inbox.tsx"
import { Audit } from "./audit/Audit.tsx"
import { Chat } from "./chat/Chat.tsx"
import { Memory } from "./memory/Memory.tsx"
import { Loaded } from "./parts/states.tsx"
import { ExecutionPage } from "./runs/ExecutionPage.tsx"
import { RunList } from "./runs/RunList.tsx"
import { RunPage } from "./runs/RunPage.tsx"
import { SignIn } from "./SignIn.tsx"
import { Specs } from "./specs/Specs.tsx"
import { Spend } from "./spend/Spend.tsx"

const screens = [
  ["/chat", "Chat", MessageSquare],
  ["/approvals", "Approvals", InboxIcon],
  ["/runs", "Runs", Activity],
  ["/specs", "Specs", Blocks],
  ["/audit", "Audit", ScrollText],
  ["/spend", "Spend", ChartColumn],
  ["/memory", "Memory", Brain]
] as const

const SignedIn = ({ title, user, agents }: Overview) => {
  const [location] = useLocation()
  const { data: inbox } = useQuery(inboxQuery())
  const current = screens.find(([href]) => location.startsWith(href))?.[1]
  useEffect(() => {
    document.title = current ? `${current} · ${title}` : title
  }, [current, title])
  return (
    <div className="shell">
      <header className="brand">
        <img src={icon} alt="" />
        <strong className="clip">{title}</strong>
      </header>
      <nav className="screens" aria-label="Screens">
        {screens.map(([href, name, Icon]) => (
          <Link key={href} href={href} aria-current={name === current ? "page" : undefined}>
            <Icon />
            {name}
            {href === "/approvals" && !!inbox?.items.length && (
              <span className="count">
                {inbox.items.length}
                {inbox.hasNext && "+"}
              </span>
            )}
          </Link>
        ))}
      </nav>
      <aside className="account" aria-label="Account">
        <span className="avatar" aria-hidden>
          {[...user.id][0]}
        </span>
        <span className="grow">
          <span className="clip">{user.id}</span>
          {user.tenantId && <small className="clip muted">{user.tenantId}</small>}
        </span>
        {token() && (
          <button className="quiet icon" aria-label="Sign out" onClick={() => signInWith(undefined)}>
            <LogOut />
          </button>
        )}
      </aside>
      <main>
        <Switch>
          <Route path="/chat/:id?">{({ id }) => <Chat id={id} />}</Route>
          <Route path="/approvals" component={Inbox} />
          <Route path="/runs" component={RunList} />
          <Route path="/runs/workflows/:id">{({ id }) => <ExecutionPage id={id} />}</Route>
          <Route path="/runs/:id">{({ id }) => <RunPage id={id} />}</Route>
          <Route path="/specs/:name?">{({ name }) => <Specs name={name} />}</Route>
          <Route path="/audit" component={Audit} />
          <Route path="/spend" component={Spend} />
          <Route path="/memory" component={Memory} />
          <Redirect to={agents.length > 0 ? "/chat" : "/specs"} replace />
        </Switch>
      </main>
    </div>
  )
}

export const Shell = () => {
  const query = useQuery(overviewQuery)
  if (statusOf(query.error) === 401) return <SignIn />
  return query.data ? (
    <SignedIn {...query.data} />
  ) : (
    <main className="centred">
      <Loaded query={query}>{() => null}</Loaded>
    </main>
  )
}

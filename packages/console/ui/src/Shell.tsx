import { useQuery } from "@tanstack/react-query"
import {
  Activity,
  BellRing,
  Blocks,
  Brain,
  CalendarClock,
  ChartColumn,
  Ellipsis,
  Headset,
  Inbox,
  LogOut,
  type LucideIcon,
  MessageSquare,
  ScrollText
} from "lucide-react"
import { useEffect, useState } from "react"
import { Link, useLocation } from "wouter"
import icon from "../icon.svg"
import { type Feature, type Overview, overviewQuery } from "./api/catalog.ts"
import { statusOf } from "./api/http.ts"
import { inboxQuery } from "./api/queries.ts"
import { signInWith, token } from "./api/token.ts"
import { Loaded } from "./parts/states.tsx"
import { Screen } from "./Screen.tsx"
import { SignIn } from "./SignIn.tsx"

interface Entry {
  readonly href: string
  readonly name: string
  readonly icon: LucideIcon
  readonly isOffered: boolean
}

const entriesOf = ({ features, agents }: Overview): ReadonlyArray<Entry> => {
  const has = (feature: Feature) => features.includes(feature)
  return [
    { href: "/chat", name: "Chat", icon: MessageSquare, isOffered: has("runs") && agents.length > 0 },
    { href: "/approvals", name: "Approvals", icon: Inbox, isOffered: has("approvals") },
    { href: "/oversight", name: "Oversight", icon: Headset, isOffered: has("oversight") },
    { href: "/runs", name: "Runs", icon: Activity, isOffered: has("runs") },
    { href: "/routines", name: "Routines", icon: CalendarClock, isOffered: has("routines") },
    { href: "/specs", name: "Specs", icon: Blocks, isOffered: has("specs") },
    { href: "/audit", name: "Audit", icon: ScrollText, isOffered: has("audit") || has("own_audit") },
    { href: "/notifications", name: "Notifications", icon: BellRing, isOffered: has("notifications") },
    { href: "/spend", name: "Spend", icon: ChartColumn, isOffered: has("spend") },
    { href: "/memory", name: "Memory", icon: Brain, isOffered: has("memory") }
  ]
}

const Waiting = () => {
  const { data: inbox } = useQuery(inboxQuery())
  return (
    !!inbox?.items.length && (
      <span className="count">
        {inbox.items.length}
        {inbox.hasNext && "+"}
      </span>
    )
  )
}

const Navigation = ({ entries, current }: { entries: ReadonlyArray<Entry>; current: Entry | undefined }) => {
  const [isOpen, setOpen] = useState(false)
  const [first, rest] = entries.length > 7 ? [entries.slice(0, 4), entries.slice(4)] : [entries, []]
  const link = ({ href, name, icon: Icon }: Entry) => (
    <Link
      key={href}
      href={href}
      aria-current={href === current?.href ? "page" : undefined}
      onClick={() => setOpen(false)}
    >
      <Icon />
      {name}
      {href === "/approvals" && <Waiting />}
    </Link>
  )
  return (
    <nav className="screens" aria-label="Screens" data-folded={rest.length > 0 ? !isOpen : undefined}>
      {first.map(link)}
      <button
        className="quiet more"
        aria-expanded={isOpen}
        data-current={rest.some((entry) => entry === current)}
        onClick={() => setOpen(!isOpen)}
      >
        <Ellipsis /> More
      </button>
      {rest.map(link)}
    </nav>
  )
}

const SignedIn = (overview: Overview) => {
  const [{ title, user }, entries, [location]] = [overview, entriesOf(overview), useLocation()]
  const current = entries.find(({ href }) => location.startsWith(href))
  const [name, offered] = [current?.name, entries.filter(({ isOffered }) => isOffered)]
  useEffect(() => {
    document.title = name ? `${name} · ${title}` : title
  }, [name, title])
  return (
    <div className="shell">
      <header className="brand">
        <img src={icon} alt="" />
        <strong className="clip">{title}</strong>
      </header>
      <Navigation entries={offered} current={current} />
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
        <Screen
          home={(offered.find(({ href }) => ["/chat", "/specs"].includes(href)) ?? offered[0])?.href ?? "/specs"}
        />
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

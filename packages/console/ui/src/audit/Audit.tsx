import { Activity, History, Inbox, ScrollText } from "lucide-react"
import { Link, Redirect } from "wouter"
import { useSearchParams, withQuery } from "../api/address.ts"
import { useOverview } from "../api/catalog.ts"
import { path } from "../api/http.ts"
import type { AuditRecord } from "../api/wire.ts"
import { duration, moment } from "../parts/format.ts"
import { Fold, Page, Status } from "../parts/layout.tsx"
import { type Filter, Listing, period } from "../parts/Listing.tsx"
import { Value } from "../parts/values.tsx"

const transports = { agent: "Agent", http: "HTTP", mcp: "MCP", cli: "Command line", direct: "Code" }

const filters: Readonly<Record<string, Filter>> = {
  nameContains: { label: "Operation" },
  ownerId: { label: "Person", placeholder: "Anyone" },
  subject: { label: "Row", placeholder: "type:id" },
  outcome: {
    label: "Outcome",
    suggestions: ["OK", "Approval required", "Denied", "Not permitted", "Invalid arguments", "Not found", "Internal"]
  },
  transport: { label: "Through", options: transports },
  runId: { label: "Run" },
  ...period
}

/** Where a record leads: to its rows' histories, its run and its approval. */
const Leads = ({ record: { subjects = [], ownerId, runId, approvalId, approver } }: { record: AuditRecord }) => {
  const { user, features } = useOverview()
  const maySeeRun = features.includes(ownerId === user.id ? "runs" : "oversight")
  const maySeeApproval = features.includes("approvals") && (ownerId === user.id || approver !== ownerId)
  return (
    <div className="row wrap leads">
      {subjects.map(({ type, id }) => (
        <Link key={`${type}:${id}`} className="button chip" href={withQuery("/audit", { subject: `${type}:${id}` })}>
          <History /> History of {type} {id}
        </Link>
      ))}
      {runId && maySeeRun && (
        <Link className="button chip" href={withQuery(path`/runs/${runId}`, { owner: ownerId })}>
          <Activity /> View run
        </Link>
      )}
      {approvalId && maySeeApproval && (
        <Link className="button chip" href={path`/approvals/${approvalId}`}>
          <Inbox /> View approval
        </Link>
      )}
    </div>
  )
}

const Attempt = ({ record }: { record: AuditRecord }) => {
  const { id: _, createdAt, ownerId, name, transport, outcome, durationMillis, subjects = [], ...rest } = record
  const summary = (
    <>
      <span>
        <span className="clip mono">{name}</span>
        <small className="clip muted">{subjects.map(({ type, id }) => `${type}:${id}`).join(", ")}</small>
      </span>
      <span>
        <span className="clip">{ownerId || "Not signed in"}</span>
        {record.approver && <small className="clip muted">Decided by {record.approver}</small>}
      </span>
      <span className="muted">{transports[transport]}</span>
      <time className="muted" dateTime={createdAt}>
        {moment(createdAt)}
      </time>
      <span>{record.replayed ? <span className="badge">Repeat, no change</span> : <Status code={outcome} />}</span>
    </>
  )
  return (
    <Fold summary={summary}>
      <Value value={{ ...rest, took: duration(durationMillis) }} />
      <Leads record={record} />
    </Fold>
  )
}

export const Audit = () => {
  const [{ user, features }, params] = [useOverview(), useSearchParams()]
  if (features.includes("own_audit") && !features.includes("audit") && !params.has("ownerId"))
    return <Redirect to={withQuery("/audit", { ...Object.fromEntries(params), ownerId: user.id })} replace />
  const row = /^([^:]+):(.+)/s.exec(params.get("subject") ?? "")
  return (
    <Page
      title={row ? `History of ${row[1]} ${row[2]}` : "Audit log"}
      lead={
        row
          ? "Every attempt to change it, newest first. Those marked OK took effect."
          : "Every attempt at a tool or a write, newest first."
      }
    >
      <Listing<AuditRecord>
        route="/audit"
        what="the audit log"
        filters={filters}
        timeOf={({ createdAt }) => createdAt}
        empty={{ icon: ScrollText, title: "No records", text: "Nothing has been tried yet." }}
      >
        {(records) => (
          <div className="card log">
            <header className="label">
              <span />
              <span>Operation</span>
              <span>Person</span>
              <span>Through</span>
              <span>When</span>
              <span>Outcome</span>
            </header>
            {records.map((record) => (
              <Attempt key={record.id} record={record} />
            ))}
          </div>
        )}
      </Listing>
    </Page>
  )
}

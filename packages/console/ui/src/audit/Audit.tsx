import { keepPreviousData, useQuery } from "@tanstack/react-query"
import type { OutputPage } from "effect-spec-agents"
import { ScrollText } from "lucide-react"
import { useSearchParams } from "wouter"
import { request, statusOf } from "../api/http.ts"
import type { AuditRecord } from "../api/wire.ts"
import { duration, moment } from "../parts/format.ts"
import { Fold, Page, Pager, Status } from "../parts/layout.tsx"
import { Empty, Loaded } from "../parts/states.tsx"
import { Value } from "../parts/values.tsx"

const transports = { agent: "Agent", http: "HTTP", mcp: "MCP", cli: "Command line", direct: "Code" }
const outcomes = ["ok", "approval_required", "denied", "not_permitted", "invalid_arguments", "not_found", "internal"]

/** The address holds days, in the reader's zone, and the route takes instants. */
const toQuery = (params: URLSearchParams) => {
  const query = new URLSearchParams(params)
  for (const [name, days] of [
    ["since", 0],
    ["until", 1]
  ] as const) {
    const day = new Date(`${params.get(name)}T00:00`)
    if (!Number.isNaN(day.setDate(day.getDate() + days))) query.set(name, day.toISOString())
  }
  return query
}

const Record = ({ record }: { record: AuditRecord }) => {
  const { id: _, createdAt, ownerId, name, transport, outcome, durationMillis, ...rest } = record
  const summary = (
    <>
      <span className="clip mono">{name}</span>
      <span className="clip">{ownerId || "Not signed in"}</span>
      <span className="muted">{transports[transport]}</span>
      <time className="muted" dateTime={createdAt}>
        {moment(createdAt)}
      </time>
      <span>
        <Status code={outcome} />
      </span>
    </>
  )
  return (
    <Fold summary={summary}>
      <Value value={{ ...rest, took: duration(durationMillis) }} />
    </Fold>
  )
}

export const Audit = () => {
  const [params, setParams] = useSearchParams()
  const query = useQuery({
    queryKey: ["audit", String(params)],
    queryFn: () => request<OutputPage<AuditRecord>>(`/audit?${toQuery(params)}`),
    placeholderData: keepPreviousData
  })
  const field = (name: string) => ({ name, defaultValue: params.get(name) ?? "" })
  return (
    <Page title="Audit log" lead="Every attempt at a tool or a write, newest first.">
      {statusOf(query.error) !== 404 && (
        <form
          className="filters"
          aria-label="Filters"
          onSubmit={(event) => {
            event.preventDefault()
            const given = [...new FormData(event.currentTarget)].map(([name, value]) => [name, String(value).trim()])
            setParams(new URLSearchParams(given.filter(([, value]) => value)))
          }}
        >
          <label className="field">
            Operation
            <input {...field("name")} placeholder="Any" />
          </label>
          <label className="field">
            Person
            <input {...field("ownerId")} placeholder="Anyone" />
          </label>
          <label className="field">
            Outcome
            <input {...field("outcome")} placeholder="Any" list="outcomes" />
          </label>
          <datalist id="outcomes">
            {outcomes.map((code) => (
              <option key={code} value={code} />
            ))}
          </datalist>
          <label className="field">
            Through
            <select {...field("transport")}>
              <option value="">Any</option>
              {Object.entries(transports).map(([value, name]) => (
                <option key={value} value={value}>
                  {name}
                </option>
              ))}
            </select>
          </label>
          <label className="field">
            From
            <input type="date" {...field("since")} />
          </label>
          <label className="field">
            To
            <input type="date" {...field("until")} />
          </label>
          <button>Filter</button>
        </form>
      )}
      <Loaded query={query} what="the audit log">
        {(page) =>
          page.items.length === 0 ? (
            <Empty icon={ScrollText} title="No records">
              {params.size > 0 ? "None matches these filters." : "Nothing has been tried yet."}
            </Empty>
          ) : (
            <>
              <div className="card log" aria-busy={query.isPlaceholderData}>
                <header className="label">
                  <span />
                  <span>Operation</span>
                  <span>Person</span>
                  <span>Through</span>
                  <span>When</span>
                  <span>Outcome</span>
                </header>
                {page.items.map((record) => (
                  <Record key={record.id} record={record} />
                ))}
              </div>
              <Pager {...page} go={(to) => setParams({ ...Object.fromEntries(params), page: String(to) })} />
            </>
          )
        }
      </Loaded>
    </Page>
  )
}

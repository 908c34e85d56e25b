import { useQuery } from "@tanstack/react-query"
import type { OutputPage } from "effect-spec-agents"
import { ListFilter, type LucideIcon } from "lucide-react"
import { type ReactNode, useId, useState } from "react"
import { useLocation } from "wouter"
import { useSearchParams, withQuery } from "../api/address.ts"
import { type ApiError, issuesOf, request, statusOf } from "../api/http.ts"
import { Field, Options } from "./Field.tsx"
import { Pager } from "./layout.tsx"
import { Empty, Loaded } from "./states.tsx"

export interface Filter {
  readonly label: string
  readonly placeholder?: string
  /** The only values, each with its words. */
  readonly options?: Readonly<Record<string, string>>
  readonly suggestions?: ReadonlyArray<string>
  /** It takes a day in the reader's zone, and the route is sent the instant at which that starts or ends. */
  readonly day?: "start" | "end"
}

type Values = Readonly<Record<string, string>>

export const period: Readonly<Record<string, Filter>> = {
  since: { label: "From", day: "start" },
  until: { label: "To", day: "end" }
}

const toSent = ({ day }: Filter, value: string) => {
  if (!day) return value
  const time = new Date(`${value}T00:00`)
  return Number.isNaN(time.setDate(time.getDate() + (day === "end" ? 1 : 0))) ? value : time.toISOString()
}

const FilterField = (props: {
  filter: Filter
  value: string
  set: (value: string) => void
  issue?: string | undefined
}) => {
  const [listId, { label, placeholder = "Any", options, suggestions, day }] = [useId(), props.filter]
  const bound = { value: props.value, onChange: ({ target }: { target: { value: string } }) => props.set(target.value) }
  return (
    <Field label={label} issue={props.issue}>
      {(control) =>
        options ? (
          <select {...control} {...bound}>
            <Options words={{ "": placeholder, ...options }} />
          </select>
        ) : (
          <>
            <input
              {...control}
              {...bound}
              type={day ? "date" : "text"}
              placeholder={placeholder}
              list={suggestions && listId}
            />
            <datalist id={listId}>
              {suggestions?.map((value) => (
                <option key={value} value={value} />
              ))}
            </datalist>
          </>
        )
      }
    </Field>
  )
}

const Filters = (props: {
  filters: Readonly<Record<string, Filter>>
  applied: Values
  apply: (values: Values) => void
  issues: ApiError["issues"]
}) => {
  // What is typed belongs to the address that it was typed at, so Back and a link both put the fields right.
  const address = JSON.stringify(props.applied)
  const [typed, setTyped] = useState({ address, values: props.applied })
  if (typed.address !== address) setTyped({ address, values: props.applied })
  const [isOpen, setOpen] = useState(false)
  const inUse = Object.entries(props.filters).filter(([name]) => props.applied[name])
  return (
    <form
      className="filters"
      data-open={isOpen || props.issues.length > 0}
      aria-label="Filters"
      onSubmit={(event) => {
        event.preventDefault()
        props.apply(Object.fromEntries(Object.entries(typed.values).map(([name, value]) => [name, value.trim()])))
      }}
    >
      <button type="button" className="unfold" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        <ListFilter />{" "}
        {inUse.length > 0 ? `By ${inUse.map(([, { label }]) => label.toLowerCase()).join(", ")}` : "Filters"}
      </button>
      {Object.entries(props.filters).map(([name, filter]) => (
        <FilterField
          key={name}
          filter={filter}
          value={typed.values[name] ?? ""}
          set={(value) => setTyped({ address, values: { ...typed.values, [name]: value } })}
          issue={props.issues.find(({ path }) => path[0] === name)?.message}
        />
      ))}
      <button>Filter</button>
    </form>
  )
}

interface Props<A> {
  /** The route, which is also the first part of the query's key. */
  readonly route: string
  readonly what: string
  /** By the name that the route and the address give each. */
  readonly filters: Readonly<Record<string, Filter>>
  readonly empty: { readonly icon: LucideIcon; readonly title: string; readonly text: string }
  /** Whether a row may change by itself, so that the page is read again while one is on it. */
  readonly isChanging?: (row: A) => boolean
  /** Where the rows are newest first by a time that never changes. Later pages then leave out what has come since. */
  readonly timeOf?: (row: A) => string
  readonly children: (rows: ReadonlyArray<A>) => ReactNode
}

/** A long list, a page at a time. Its filters and page are in the address, and its rows are read afresh on each visit. */
export const Listing = <A,>({ route, what, filters, empty, isChanging, timeOf, children }: Props<A>) => {
  const [params, [location, navigate]] = [useSearchParams(), useLocation()]
  const applied = Object.fromEntries(Object.keys(filters).map((name) => [name, params.get(name) ?? ""]))
  const sent = Object.fromEntries(Object.entries(filters).map(([name, it]) => [name, toSent(it, applied[name]!)]))
  const [url, page, before] = [withQuery(route, sent), params.get("page") ?? "", params.get("before") ?? ""]
  const query = useQuery<OutputPage<A>>({
    queryKey: [route, url, page, before],
    queryFn: () => request(withQuery(route, { ...sent, ...(before && { until: before }), page, count: "false" })),
    gcTime: 0,
    // The last page's rows keep the pager in place. Those of other filters would not agree with the fields.
    placeholderData: (rows, last) => (last?.queryKey[1] === url ? rows : undefined),
    refetchInterval: ({ state }) => (isChanging && state.data?.items.some(isChanging) ? 5000 : false)
  })
  const apply = (values: Values) => {
    const address = withQuery(location, values)
    if (address === withQuery(location, { ...applied, page })) void query.refetch()
    else navigate(address)
  }
  const go = (to: number, [newest]: ReadonlyArray<A>) => {
    const start = newest && timeOf ? new Date(Date.parse(timeOf(newest)) + 1).toISOString() : ""
    const isFirst = query.data?.page === 1 && !before
    navigate(withQuery(location, { ...applied, ...(to > 1 && { page: String(to), before: isFirst ? start : before }) }))
  }
  const isFiltered = url !== route
  // A permission may depend on the filters, so they stay after a refusal that they may have caused.
  const isShut = statusOf(query.error) === 404 || (statusOf(query.error) === 403 && !isFiltered)
  return (
    <>
      {!isShut && <Filters filters={filters} applied={applied} apply={apply} issues={issuesOf(query.error)} />}
      <Loaded query={query} what={what}>
        {(rows) => (
          <>
            {rows.items.length === 0 ? (
              <Empty icon={empty.icon} title={empty.title}>
                {isFiltered ? "None matches these filters." : empty.text}
              </Empty>
            ) : (
              <div aria-busy={query.isPlaceholderData}>{children(rows.items)}</div>
            )}
            <Pager {...rows} go={(to) => go(to, rows.items)} />
          </>
        )}
      </Loaded>
    </>
  )
}

import { useQuery } from "@tanstack/react-query"
import { KeyRound, SearchX } from "lucide-react"
import { useState } from "react"
import { Link } from "wouter"
import { operationsQuery } from "../api/catalog.ts"
import { path } from "../api/http.ts"
import { inWords } from "../parts/format.ts"
import { Page } from "../parts/layout.tsx"
import { Empty, Loaded } from "../parts/states.tsx"
import { Kind, SpecPage } from "./SpecPage.tsx"

export const Specs = ({ name }: { name: string | undefined }) => {
  const query = useQuery(operationsQuery)
  const [search, setSearch] = useState("")
  const open = query.data?.find((operation) => operation.name === name)
  if (open) return <SpecPage key={name} operation={open} />
  return (
    <Page
      title="Specs"
      lead="Everything that this app can do, and who may do it."
      actions={
        <input
          type="search"
          aria-label="Search specs"
          placeholder="Search"
          value={search}
          onChange={({ target }) => setSearch(target.value)}
        />
      }
    >
      <Loaded query={query}>
        {(all) => {
          const found = all.filter(({ name, description, category = "" }) =>
            `${name} ${inWords(name)} ${description} ${category}`.toLowerCase().includes(search.trim().toLowerCase())
          )
          if (found.length === 0)
            return (
              <Empty icon={SearchX} title="No specs">
                {search ? "None matches your search." : "You are served none."}
              </Empty>
            )
          return (
            <ul className="tiles">
              {found.map(({ name, kind, description, permissions, approval }) => (
                <li key={name}>
                  <Link className="card padded stack" href={path`/specs/${name}`}>
                    <span className="row">
                      <strong className="grow">{inWords(name)}</strong>
                      <Kind kind={kind} />
                    </span>
                    <span className="muted grow">{description}</span>
                    <small className="rule">
                      <KeyRound /> {permissions}
                      {approval && " Needs approval."}
                    </small>
                  </Link>
                </li>
              ))}
            </ul>
          )
        }}
      </Loaded>
    </Page>
  )
}

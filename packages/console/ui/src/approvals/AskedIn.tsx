import { useQuery } from "@tanstack/react-query"
import { Link } from "wouter"
import { withQuery } from "../api/address.ts"
import { useOverview } from "../api/catalog.ts"
import { keepFresh, threadQuery } from "../api/conversations.ts"
import { path } from "../api/http.ts"
import { conversationPath, type Named, overseenTurnsQuery, useWatch } from "../api/oversight.ts"
import type { Approval } from "../api/wire.ts"
import { Transcript } from "../chat/Transcript.tsx"
import type { Turn } from "../chat/turns.ts"
import { Loaded } from "../parts/states.tsx"

const turnsBefore = 2

const Excerpt = ({ turns, runId }: { turns: ReadonlyArray<Turn>; runId: string | undefined }) => {
  const at = turns.findIndex((turn) => turn.runId === runId)
  return <Transcript turns={turns.slice(Math.max(0, at - turnsBefore), at + 1)} />
}

const Own = ({ id, runId }: { id: string; runId: string | undefined }) => (
  <Loaded query={useQuery({ ...threadQuery(id), refetchInterval: keepFresh })}>
    {({ turns }) => <Excerpt turns={turns} runId={runId} />}
  </Loaded>
)

const Overseen = ({ runId, ...named }: Named & { runId: string | undefined }) => {
  const { hasLooked } = useWatch(conversationPath(named), named)
  return (
    <Loaded query={useQuery({ ...overseenTurnsQuery(named), enabled: hasLooked })}>
      {(turns) => <Excerpt turns={turns} runId={runId} />}
    </Loaded>
  )
}

/** The part of its conversation that led to a request, for those who may read that. */
export const AskedIn = ({ approval }: { approval: Approval }) => {
  const { user, features } = useOverview()
  const { conversationId: id, runId, ownerId = user.id } = approval
  const isOwn = ownerId === user.id
  const mayRead = id !== undefined && (isOwn || features.includes("oversight"))
  return (
    <section className="card padded stack asked-in" aria-label="Asked in">
      <div className="row">
        <h2 className="grow">Conversation</h2>
        {mayRead && <Link href={withQuery(path`/chat/${id}`, { owner: isOwn ? undefined : ownerId })}>Open it</Link>}
      </div>
      {mayRead && (isOwn ? <Own id={id} runId={runId} /> : <Overseen id={id} ownerId={ownerId} runId={runId} />)}
      {!mayRead && (
        <p className="muted">
          {runId
            ? `Only ${ownerId} and those who oversee conversations may read it.`
            : `There is none: ${ownerId} made this call directly, without an agent.`}
        </p>
      )}
    </section>
  )
}

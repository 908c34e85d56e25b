import { useQuery } from "@tanstack/react-query"
import { Link } from "wouter"
import { withQuery } from "../api/address.ts"
import { useOverview } from "../api/catalog.ts"
import { listAll, path } from "../api/http.ts"
import { conversationPath } from "../api/oversight.ts"
import type { Approval, Message } from "../api/wire.ts"
import { Transcript } from "../chat/Transcript.tsx"
import { turnsOf } from "../chat/turns.ts"
import { Loaded } from "../parts/states.tsx"

const turnsBefore = 2

const Excerpt = ({ route, approval: { runId, status, outcome } }: { route: string; approval: Approval }) => {
  // An overseer's reads are audited, so it is read again only when the approval has moved on.
  const query = useQuery({
    queryKey: [route, "asked in", status, outcome?.type],
    queryFn: async () => turnsOf(await listAll<Message>(`${route}/messages`)),
    placeholderData: (earlier) => earlier
  })
  return (
    <Loaded query={query}>
      {(turns) => {
        const at = turns.findIndex((turn) => turn.runId === runId)
        return <Transcript turns={turns.slice(Math.max(0, at - turnsBefore), at + 1)} />
      }}
    </Loaded>
  )
}

/** The part of its conversation that led to a request, for those who may read that. */
export const AskedIn = ({ approval }: { approval: Approval }) => {
  const { user, features } = useOverview()
  const { conversationId: id, ownerId = user.id } = approval
  const isOwn = ownerId === user.id
  const mayRead = id !== undefined && (isOwn || features.includes("oversight"))
  return (
    <section className="card padded stack asked-in" aria-label="Asked in">
      <div className="row">
        <h2 className="grow">Conversation</h2>
        {mayRead && <Link href={withQuery(path`/chat/${id}`, { owner: isOwn ? undefined : ownerId })}>Open it</Link>}
      </div>
      {mayRead ? (
        <Excerpt route={isOwn ? path`/conversations/${id}` : conversationPath({ ownerId, id })} approval={approval} />
      ) : (
        <p className="muted">
          {approval.runId
            ? `Only ${ownerId} and those who oversee conversations may read it.`
            : `There is none: ${ownerId} made this call directly, without an agent.`}
        </p>
      )}
    </section>
  )
}

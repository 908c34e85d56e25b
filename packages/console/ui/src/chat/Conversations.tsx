import { useInfiniteQuery, useQuery, useQueryClient } from "@tanstack/react-query"
import type { OutputPage } from "effect-spec-agents"
import { Trash2 } from "lucide-react"
import { Link, useLocation } from "wouter"
import { conversationsQuery } from "../api/conversations.ts"
import { path, request, statusOf } from "../api/http.ts"
import type { Conversation, Message } from "../api/wire.ts"
import { useWrite } from "../api/write.ts"
import { fromNow } from "../parts/format.ts"
import { Loaded, Problem } from "../parts/states.tsx"
import { useDraft } from "./drafts.ts"
import { turnsOf } from "./turns.ts"

const Entry = (props: { conversation: Conversation; isOpen: boolean; onPick: () => void }) => {
  const [{ id, agent, updatedAt }, { isOpen, onPick }] = [props.conversation, props]
  const [client, [, navigate], [, changeOf]] = [useQueryClient(), useLocation(), useDraft(id)]
  const { data: title = "…" } = useQuery({
    queryKey: ["title", id],
    staleTime: Infinity,
    queryFn: async () => {
      const [first] = turnsOf((await request<OutputPage<Message>>(path`/conversations/${id}/messages?limit=1`)).items)
      return first?.prompt.slice(0, 100) || first?.files[0]?.name || "Empty conversation"
    }
  })
  const remove = useWrite(
    `conversations/${id}`,
    (_: void, delivery) =>
      // It is gone already where an earlier answer was lost.
      request(path`/conversations/${id}`, { method: "DELETE", ...delivery }).catch(
        (error) => statusOf(error) === 404 || Promise.reject(error)
      ),
    {
      onSuccess: () => {
        changeOf(id)(() => ({ text: "", files: [], unconfirmed: undefined }))
        if (isOpen) navigate("/chat")
        return client.invalidateQueries(conversationsQuery)
      }
    }
  )
  return (
    <li>
      <div className="entry">
        <Link href={path`/chat/${id}`} aria-current={isOpen ? "page" : undefined} onClick={onPick}>
          <span className="clip">{title}</span>
          <small className="muted">
            {agent} · {fromNow(updatedAt)}
          </small>
        </Link>
        <button
          className="quiet icon"
          aria-label={`Delete "${title}"`}
          onClick={() => confirm("Delete this conversation for good?") && remove.send()}
        >
          <Trash2 />
        </button>
      </div>
      <Problem error={remove.error} />
    </li>
  )
}

export const Conversations = ({ openId, onPick }: { openId: string | undefined; onPick: () => void }) => {
  const query = useInfiniteQuery(conversationsQuery)
  return (
    <Loaded query={query}>
      {({ pages }) => (
        <>
          {pages[0]?.items.length === 0 && <p className="muted hint">Your conversations will be listed here.</p>}
          <ul>
            {pages
              .flatMap(({ items }) => items)
              .map((each) => (
                <Entry key={each.id} conversation={each} isOpen={each.id === openId} onPick={onPick} />
              ))}
          </ul>
          {query.hasNextPage && (
            <button className="quiet" onClick={() => query.fetchNextPage()}>
              Show older
            </button>
          )}
        </>
      )}
    </Loaded>
  )
}

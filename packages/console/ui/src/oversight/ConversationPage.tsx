import { useQuery, useQueryClient } from "@tanstack/react-query"
import type { OutputPage } from "effect-spec-agents"
import { ChevronLeft, Headset } from "lucide-react"
import { useState } from "react"
import { Link } from "wouter"
import { withQuery } from "../api/address.ts"
import { post, request } from "../api/http.ts"
import {
  conversationPath,
  type Named,
  type OverseenConversation,
  overseenTurnsQuery,
  type RunSummary,
  useWatch
} from "../api/oversight.ts"
import { useWrite } from "../api/write.ts"
import { Transcript } from "../chat/Transcript.tsx"
import { inWords } from "../parts/format.ts"
import { Page, Status } from "../parts/layout.tsx"
import { Loaded, Loading, Notice, Problem } from "../parts/states.tsx"

const Turns = ({ named }: { named: Named }) => {
  const turns = useQuery(overseenTurnsQuery(named))
  const runs = useQuery({
    queryKey: [conversationPath(named), "runs"],
    queryFn: () =>
      request<OutputPage<RunSummary>>(
        withQuery("/oversight/runs", { ownerId: named.ownerId, conversationId: named.id, limit: "200" })
      )
  })
  const runOf = (runId: string) => runs.data?.items.find(({ id }) => id === runId)
  return (
    <Loaded query={turns}>
      {(all) => <Transcript turns={all.map((turn) => ({ ...turn, run: runOf(turn.runId) }))} />}
    </Loaded>
  )
}

const Thread = ({ conversation, trouble }: { conversation: OverseenConversation; trouble: Error | null }) => {
  const [route, client] = [conversationPath(conversation), useQueryClient()]
  const refresh = () => client.invalidateQueries({ queryKey: [route] })
  const handlers = { onSuccess: refresh, onError: () => void refresh() }
  // These are safe to repeat. With a key, one sent after a colleague had undone it would get the old answer.
  const handOver = useWrite(`${route}/hand-over`, () => post(`${route}/hand-over`), handlers)
  const handBack = useWrite(`${route}/hand-back`, () => post(`${route}/hand-back`), handlers)
  const reply = useWrite(`${route}/replies`, (text: string, sent) => post(`${route}/replies`, { text }, sent), handlers)
  const [text, setText] = useState("")
  const isWithStaff = conversation.status === "handed_over"
  const change = (write: typeof handOver) => {
    for (const other of [handOver, handBack, reply]) other.reset()
    void write.send()
  }

  // "Take over" and "Hand back" stand apart, so a colleague's click never puts one where the other was.
  return (
    <section className="detail overseen">
      <header className="bar">
        <Link href="/oversight/conversations" className="button quiet icon" aria-label="All conversations">
          <ChevronLeft />
        </Link>
        <h1 className="grow clip">
          {conversation.ownerId} <span className="muted">with {inWords(conversation.agent)}</span>
        </h1>
        {isWithStaff ? (
          <button onClick={() => change(handBack)}>Hand back</button>
        ) : (
          <Status code={conversation.status} />
        )}
      </header>
      <div className="scroll from-end" tabIndex={0}>
        <div className="column">
          <Turns named={conversation} />
        </div>
      </div>
      <footer className="column stack">
        <Problem error={reply.error ?? (isWithStaff ? handBack.error : handOver.error) ?? trouble} />
        {!isWithStaff && (
          <Notice
            tone="neutral"
            action={
              <button onClick={() => change(handOver)}>
                <Headset /> Take over
              </button>
            }
          >
            The agent answers here. Take over to stop it and reply yourself.
          </Notice>
        )}
        {(isWithStaff || text) && (
          <form
            className="composer"
            onSubmit={async (e) => {
              e.preventDefault()
              if (await reply.send(text)) setText("")
            }}
          >
            <textarea
              aria-label="Message"
              value={text}
              onChange={(e) => setText(e.target.value)}
              onKeyDown={(e) => {
                if (e.key === "Enter" && !e.shiftKey) {
                  e.preventDefault()
                  e.currentTarget.form!.requestSubmit()
                }
              }}
            />
            <button>Send</button>
          </form>
        )}
      </footer>
    </section>
  )
}

export const ConversationPage = (named: Named) => {
  const route = conversationPath(named)
  const { hasLooked, error } = useWatch(route, named)
  const query = useQuery({ queryKey: [route], queryFn: () => request<OverseenConversation>(route), enabled: hasLooked })
  return query.data ? (
    <Thread conversation={query.data} trouble={query.error ?? error} />
  ) : (
    <Page title="Conversation" back="/oversight/conversations">
      <Loaded query={query}>{() => <Loading />}</Loaded>
    </Page>
  )
}

import { useQuery, useQueryClient } from "@tanstack/react-query"
import { ChevronLeft, Headset } from "lucide-react"
import { useEffect, useRef } from "react"
import { Link } from "wouter"
import { useOverview } from "../api/catalog.ts"
import { post, request } from "../api/http.ts"
import {
  conversationPath,
  type Named,
  type OverseenConversation,
  overseenTurnsQuery,
  useWatch
} from "../api/oversight.ts"
import { useWrite } from "../api/write.ts"
import { Composer } from "../chat/Composer.tsx"
import { useDraft } from "../chat/drafts.ts"
import { Transcript } from "../chat/Transcript.tsx"
import { inWords } from "../parts/format.ts"
import { Page, Status } from "../parts/layout.tsx"
import { Loaded, Loading, Notice, Problem } from "../parts/states.tsx"

const Thread = ({ conversation, trouble }: { conversation: OverseenConversation; trouble: Error | null }) => {
  const [route, client, { user }] = [conversationPath(conversation), useQueryClient(), useOverview()]
  const turns = useQuery(overseenTurnsQuery(conversation))
  const [draft, changeDraft] = useDraft(route)
  const refresh = () => client.invalidateQueries({ queryKey: [route] })
  const handlers = { onSuccess: refresh, onError: () => void refresh() }
  // These are safe to repeat. With a key, one sent after a colleague had undone it would get the old answer.
  const handOver = useWrite(`${route}/hand-over`, () => post(`${route}/hand-over`), handlers)
  const handBack = useWrite(`${route}/hand-back`, () => post(`${route}/hand-back`), handlers)
  const unconfirmed = useRef<{ readonly text: string; readonly timesBefore: number }>(undefined)
  const settle = (sent: string) => {
    if (unconfirmed.current?.text !== sent) return
    unconfirmed.current = undefined
    changeDraft(route)(({ text }) => ({ text: text.startsWith(sent) ? text.slice(sent.length) : text }))
  }
  const reply = useWrite(`${route}/replies`, (text: string, sent) => post(`${route}/replies`, { text }, sent), {
    ...handlers,
    onSuccess: (_, sent) => {
      settle(sent)
      return refresh()
    }
  })
  const timesSaid = (words: string) =>
    (turns.data ?? [])
      .flatMap(({ interjections }) => interjections)
      .filter(({ author, text }) => author === user.id && text.trim() === words.trim()).length
  // The conversation may show that a reply arrived whose answer never did.
  useEffect(() => {
    const sent = unconfirmed.current
    if (!sent || reply.isPending || timesSaid(sent.text) <= sent.timesBefore) return
    settle(sent.text)
    reply.forget()
    reply.reset()
  })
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
          <Loaded query={turns}>{(all) => <Transcript turns={all} />}</Loaded>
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
        {(isWithStaff || draft.text) && (
          <Composer
            draft={draft}
            change={(edit) => {
              reply.reset()
              changeDraft(route)(edit)
            }}
            isBusy={false}
            isSending={reply.isPending}
            send={({ prompt: text }) => {
              unconfirmed.current = { text, timesBefore: timesSaid(text) }
              return reply.send(text)
            }}
            stop={undefined}
            isTextOnly
          />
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

import { useInfiniteQuery, useMutation, useQuery, useQueryClient } from "@tanstack/react-query"
import { Bot, History, Sparkles, SquarePen } from "lucide-react"
import { useEffect, useRef, useState } from "react"
import { Link, useLocation } from "wouter"
import { useOverview } from "../api/catalog.ts"
import { path, post } from "../api/http.ts"
import { conversationsQuery, turnsQuery } from "../api/queries.ts"
import { startRun, useRun } from "../api/runs.ts"
import { inWords } from "../parts/format.ts"
import { Page } from "../parts/layout.tsx"
import { Empty, Loaded, Problem } from "../parts/states.tsx"
import { Composer } from "./Composer.tsx"
import { Conversations } from "./Conversations.tsx"
import { isUnderWay, Transcript } from "./Transcript.tsx"

const Thread = ({ id }: { id: string | undefined }) => {
  const [{ agents }, client, [, navigate]] = [useOverview(), useQueryClient(), useLocation()]
  const [chosen, choose] = useState(agents[0]!.name)
  const [showsHistory, setShowsHistory] = useState(false)
  const scroller = useRef<HTMLDivElement>(null)

  // Only the list says whose a conversation is, so an old one is looked for further down it.
  const { data, hasNextPage, isFetching, fetchNextPage } = useInfiniteQuery(conversationsQuery)
  const conversation = data?.pages.flatMap(({ items }) => items).find((each) => each.id === id)
  const isSought = id !== undefined && !conversation && hasNextPage
  useEffect(() => {
    if (isSought && !isFetching) void fetchNextPage()
  }, [isSought, isFetching, fetchNextPage])
  const agent = conversation?.agent ?? chosen

  const turns = useQuery({ ...turnsQuery(id ?? ""), enabled: id !== undefined })
  const runId = turns.data?.at(-1)?.runId
  const live = useRun(runId, true)
  const stop = useMutation({ mutationFn: () => post(path`/runs/${runId!}/cancel`) })
  const send = useMutation({
    mutationFn: ([prompt, attachments]: [string, ReadonlyArray<string>]) =>
      startRun(agent, { prompt, attachments, conversationId: id }),
    onSuccess: async ({ conversationId }) => {
      await Promise.all([
        client.invalidateQueries(conversationsQuery),
        client.invalidateQueries(turnsQuery(conversationId)),
        client.prefetchQuery(turnsQuery(conversationId))
      ])
      if (id === undefined) navigate(path`/chat/${conversationId}`)
      scroller.current?.scrollTo({ top: 0 })
    }
  })

  return (
    <div className="split" data-shows={showsHistory ? "list" : "detail"}>
      <nav className="list" aria-label="Conversations">
        <div className="row">
          <Link href="/chat" className="button grow" onClick={() => setShowsHistory(false)}>
            <SquarePen /> New chat
          </Link>
          <button className="narrow" onClick={() => setShowsHistory(false)}>
            Close
          </button>
        </div>
        <Conversations openId={id} />
      </nav>
      <section className="detail">
        <header className="bar">
          <h1 className="grow">{inWords(agent)}</h1>
          {id === undefined && agents.length > 1 && (
            <select aria-label="Agent" value={chosen} onChange={({ target }) => choose(target.value)}>
              {agents.map(({ name }) => (
                <option key={name} value={name}>
                  {inWords(name)}
                </option>
              ))}
            </select>
          )}
          <button className="quiet narrow" onClick={() => setShowsHistory(true)}>
            <History /> History
          </button>
        </header>
        <div className="scroll from-end" ref={scroller} tabIndex={0}>
          <div className="column">
            {id === undefined ? (
              <div className="welcome">
                <Empty icon={Sparkles} title="How can I help?">
                  This agent acts with your rights, and no more.
                </Empty>
                {agents
                  .find(({ name }) => name === agent)
                  ?.prompts.map((prompt) => (
                    <button
                      key={prompt}
                      className="suggestion"
                      disabled={send.isPending}
                      onClick={() => send.mutate([prompt, []])}
                    >
                      {prompt}
                    </button>
                  ))}
              </div>
            ) : (
              <Loaded query={turns}>{(turns) => <Transcript turns={turns} live={live} />}</Loaded>
            )}
          </div>
        </div>
        <footer className="column stack">
          <Problem error={send.error ?? stop.error} />
          <Composer
            isBusy={send.isPending || isSought || live.run?.status === "running"}
            send={(...message) => send.mutateAsync(message)}
            stop={isUnderWay(live.run) ? () => stop.mutate() : undefined}
          />
        </footer>
      </section>
    </div>
  )
}

export const Chat = ({ id }: { id: string | undefined }) =>
  useOverview().agents.length === 0 ? (
    <Page title="Chat">
      <Empty icon={Bot} title="No agents">
        This app serves no agent to talk to.
      </Empty>
    </Page>
  ) : (
    <Thread key={id} id={id} />
  )

import { useInfiniteQuery, useQuery } from "@tanstack/react-query"
import { Bot, History, Sparkles, SquarePen } from "lucide-react"
import { useEffect, useMemo, useRef, useState } from "react"
import { Link } from "wouter"
import { useOverview } from "../api/catalog.ts"
import { conversationsQuery, keepFresh, threadQuery } from "../api/conversations.ts"
import { path, post } from "../api/http.ts"
import { isUnderWay, mayGoOn, useRuns } from "../api/runs.ts"
import { useWrite } from "../api/write.ts"
import { useApproval } from "../approvals/ApprovalCard.tsx"
import { inWords } from "../parts/format.ts"
import { Page } from "../parts/layout.tsx"
import { Empty, Loaded, Notice, Problem } from "../parts/states.tsx"
import { Composer } from "./Composer.tsx"
import { Conversations } from "./Conversations.tsx"
import { type Change, type Outgoing, useDraft } from "./drafts.ts"
import { OwnTranscript } from "./OwnTranscript.tsx"
import { useSending } from "./sending.ts"
import { partsOf, type Turn } from "./turns.ts"

const none: ReadonlyArray<Turn> = []

/** The newest turn, and any that may go on, is drawn from its run's events, so it looks the same live and after a reload. */
const useTurns = (id: string | undefined) => {
  const query = useQuery({ ...threadQuery(id ?? ""), enabled: id !== undefined, refetchInterval: keepFresh })
  const stored = query.data?.turns ?? none
  const followed = useRuns(
    stored.filter((turn) => turn === stored.at(-1) || mayGoOn(turn.run?.status)).map(({ runId }) => runId),
    true
  )
  const turns = useMemo(
    () =>
      stored.map((turn) => {
        const { events = [], run = turn.run } = followed.get(turn.runId) ?? {}
        const parts = partsOf(events)
        // The first events of a run that has stopped would take back what its messages show.
        const isBehind =
          run?.status !== "running" && events.at(-1)?.type !== "run_finished" && parts.length < turn.parts.length
        return { ...turn, run, ...(events.length > 0 && !isBehind && { parts }) }
      }),
    [stored, followed]
  )
  return { query, turns, followed }
}

/** A new prompt withdraws what waits for the conversation's owner, and leaves what waits for staff. */
const Withdraws = ({ id }: { id: string }) => {
  const { data } = useApproval(id)
  return (
    data?.decider === "owner" &&
    data.status === "pending" && (
      <Notice tone="warn">
        Sending a message withdraws what waits for your approval: {data.summary}. To go ahead with it, approve it first.
      </Notice>
    )
  )
}

const Thread = ({ id }: { id: string | undefined }) => {
  const { agents } = useOverview()
  const [draft, changeOf] = useDraft(id)
  const chosen = (agents.find(({ name }) => name === draft.agent) ?? agents[0]!).name
  const [showsHistory, setShowsHistory] = useState(false)
  const scroller = useRef<HTMLDivElement>(null)

  const { query, turns, followed } = useTurns(id)
  // Only the list says whose a conversation is, so an old one is looked for further down it.
  const { data, hasNextPage, isFetching, fetchNextPage } = useInfiniteQuery(conversationsQuery)
  const conversation = data?.pages.flatMap(({ items }) => items).find((each) => each.id === id)
  const isSought = id !== undefined && !conversation && (hasNextPage || !data)
  useEffect(() => {
    if (isSought && hasNextPage && !isFetching) void fetchNextPage()
  }, [isSought, hasNextPage, isFetching, fetchNextPage])
  const agent = conversation?.agent ?? chosen

  const newest = turns.at(-1)
  const isStoppable = isUnderWay(newest?.run?.status)
  const isBusy = isSought || (id !== undefined && !query.data) || newest?.run?.status === "running"
  const stop = useWrite("runs/cancel", (runId: string, delivery) => post(path`/runs/${runId}/cancel`, {}, delivery))
  const sending = useSending(id, agent, turns)
  const send = async (message: Outgoing, isDraft = false) => {
    if (await sending.send(message, isDraft)) scroller.current?.scrollTo({ top: 0 })
  }
  const change: Change = (change) => {
    if (sending.error) sending.reset()
    changeOf(id)(change)
  }
  const waiting = [...followed.values()].flatMap(({ run }) => run?.approvals ?? [])
  const hasDraft = draft.text.trim() !== "" || draft.files.length > 0

  return (
    <div className="split" data-shows={showsHistory ? "list" : "detail"}>
      <nav className="list" aria-label="Conversations">
        <h1 className="narrow">History</h1>
        <div className="row">
          <Link href="/chat" className="button grow" onClick={() => setShowsHistory(false)}>
            <SquarePen /> New chat
          </Link>
          <button className="narrow" onClick={() => setShowsHistory(false)}>
            Close
          </button>
        </div>
        <Conversations openId={id} onPick={() => setShowsHistory(false)} />
      </nav>
      <section className="detail">
        <header className="bar">
          <h1 className="grow">{inWords(agent)}</h1>
          {id === undefined && agents.length > 1 && (
            <select
              aria-label="Agent"
              value={chosen}
              onChange={({ target }) => change(() => ({ agent: target.value }))}
            >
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
                      disabled={sending.isPending}
                      onClick={() => send({ prompt, attachments: [] })}
                    >
                      {prompt}
                    </button>
                  ))}
              </div>
            ) : (
              <Loaded query={query}>
                {() => (
                  <OwnTranscript
                    turns={turns}
                    followed={followed}
                    retry={isBusy || sending.isPending ? undefined : send}
                  />
                )}
              </Loaded>
            )}
          </div>
        </div>
        <footer className="column stack">
          <Problem error={sending.error ?? (isStoppable && stop.input === newest?.runId ? stop.error : null)} />
          {hasDraft && waiting.map(({ id }) => <Withdraws key={id} id={id} />)}
          <Composer
            draft={draft}
            change={change}
            isBusy={isBusy}
            isSending={sending.isPending}
            send={(message) => send(message, true)}
            stop={isStoppable ? () => stop.send(newest!.runId) : undefined}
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

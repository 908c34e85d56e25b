import { useInfiniteQuery } from "@tanstack/react-query"
import type { OutputPage } from "effect-spec-agents"
import type { listNotifications } from "effect-spec-agents/agent"
import { BellRing } from "lucide-react"
import { useEffect, useState } from "react"
import { path, post, request, statusOf } from "../api/http.ts"
import type { ItemOf } from "../api/wire.ts"
import { useWrite } from "../api/write.ts"
import { inWords, moment, plural } from "../parts/format.ts"
import { Fold, Page } from "../parts/layout.tsx"
import { Empty, Loaded, Problem } from "../parts/states.tsx"
import { Value } from "../parts/values.tsx"

type Notification = ItemOf<ReturnType<typeof listNotifications<never>>>

const standings = {
  dead: ["bad", "Given up"],
  failing: ["warn", "Still trying"],
  sending: ["info", "Sending"],
  gone: ["good", "Arrived"]
} as const

const standingOf = (now: Notification | undefined): keyof typeof standings => {
  if (!now) return "gone"
  return now.status === "dead" ? "dead" : now.attempts === 0 ? "sending" : "failing"
}

/** `now` is how it stands in the latest list. The store deletes one that has arrived. */
const Card = (props: { seen: Notification; now: Notification | undefined; refresh: () => Promise<unknown> }) => {
  const { id, type, destination, data, attempts, error, nextAttemptAt, createdAt } = props.now ?? props.seen
  const retry = useWrite(
    `notification/${id}`,
    (_: void, delivery) => post(path`/notifications/${id}/retry`, {}, delivery),
    {
      onSuccess: props.refresh,
      onError: () => void props.refresh()
    }
  )
  const standing = standingOf(props.now)
  const title = inWords(type.replace(".", " "))
  const [[tone, words], isOver] = [standings[standing], standing === "gone" || standing === "sending"]
  // The list has told of a try whose answer was lost, so the next is a new one.
  useEffect(() => void (isOver && retry.forget()))
  return (
    <article className="card padded stack" aria-label={`${title}, to ${destination}`}>
      <header className="row">
        <div className="grow">
          <h2>{title}</h2>
          <small className="muted">
            To {destination} · about {String(data["ownerId"])} · {moment(createdAt)}
          </small>
        </div>
        <span role="status" className={`badge ${tone}`}>
          {words}
        </span>
      </header>
      <p className="text">
        <span className="muted">Last failure:</span> {error ?? props.seen.error}
      </p>
      <Fold className="muted" summary="What it says">
        <Value value={data} />
      </Fold>
      <div className="row">
        <button aria-disabled={isOver || retry.isPending} onClick={() => isOver || retry.send()}>
          Send again
        </button>
        {!isOver && (
          <small className="muted">
            Tried {plural(attempts, "time")}.{nextAttemptAt && ` The next try is at ${moment(nextAttemptAt)}.`}
          </small>
        )}
      </div>
      {!isOver && statusOf(retry.error) !== 404 && <Problem error={retry.error} />}
    </article>
  )
}

export const Notifications = () => {
  const query = useInfiniteQuery({
    queryKey: ["notifications"],
    queryFn: ({ pageParam }) => request<OutputPage<Notification>>(`/notifications?page=${pageParam}`),
    initialPageParam: 1,
    getNextPageParam: ({ hasNext, page }) => (hasNext ? page + 1 : undefined),
    refetchInterval: ({ state }) => state.data !== undefined && 2000,
    gcTime: 0
  })
  const listed = new Map(query.data?.pages.flatMap(({ items }) => items.map((item) => [item.id, item] as const)))
  // A card stays where it is once its notification has arrived, so that no other slides under the pointer.
  const [seen, setSeen] = useState<ReadonlyMap<string, Notification>>(new Map())
  const fresh = [...listed].filter(([id, { error }]) => error !== undefined && !seen.has(id))
  if (fresh.length > 0) setSeen(new Map([...seen, ...fresh]))
  return (
    <Page title="Failed notifications" lead="What your team or another system should have been told, oldest first.">
      <Loaded query={query} what="notifications">
        {() => (
          <>
            {[...seen].map(([id, notification]) => (
              <Card key={id} seen={notification} now={listed.get(id)} refresh={query.refetch} />
            ))}
            {query.hasNextPage ? (
              <button onClick={() => query.fetchNextPage()}>Show more</button>
            ) : (
              seen.size === 0 && (
                <Empty icon={BellRing} title="None has failed">
                  A notification that its destination refuses or does not answer appears here.
                </Empty>
              )
            )}
          </>
        )}
      </Loaded>
    </Page>
  )
}

import { infiniteQueryOptions, queryOptions } from "@tanstack/react-query"
import type { OutputPage } from "effect-spec-agents"
import { type Ending, type Turn, turnsOf } from "../chat/turns.ts"
import { listAll, path, request, statusOf } from "./http.ts"
import { mayGoOn } from "./runs.ts"
import type { Conversation, Message } from "./wire.ts"

/** A `refetchInterval` that keeps a screen up to date, until the server says that there is nothing for this person. */
export const keepFresh = ({ state }: { readonly state: { readonly error: Error | null } }): number | false =>
  [401, 403, 404].includes(statusOf(state.error) ?? 0) ? false : 2500

export const conversationsQuery = infiniteQueryOptions({
  queryKey: ["conversations"],
  queryFn: ({ pageParam }) =>
    request<OutputPage<Conversation>>(`/conversations?limit=20&count=false&page=${pageParam}`),
  initialPageParam: 1,
  getNextPageParam: ({ hasNext, page }) => (hasNext ? page + 1 : undefined),
  // A new conversation pushes the last of one page on to the next, where it would show again.
  select: (data) => {
    const seen = new Set<string>()
    const isNew = ({ id }: Conversation) => !seen.has(id) && seen.add(id)
    return { ...data, pages: data.pages.map((page) => ({ ...page, items: page.items.filter(isNew) })) }
  },
  refetchInterval: keepFresh
})

interface Thread {
  readonly messages: ReadonlyArray<Message>
  readonly turns: ReadonlyArray<Turn>
}

/** One's own conversation. Messages are only ever added, so they are read again only once there are more. */
export const threadQuery = (id: string) =>
  queryOptions({
    queryKey: ["thread", id],
    queryFn: async ({ client, queryKey }): Promise<Thread> => {
      const [known, url] = [client.getQueryData<Thread>(queryKey), path`/conversations/${id}`]
      const isSame =
        known && (await request<OutputPage<Message>>(`${url}/messages?limit=1`)).totalPages === known.messages.length
      if (isSame && !known.turns.some(({ run }) => mayGoOn(run?.status))) return known
      const messages = isSame ? known.messages : await listAll<Message>(`${url}/messages`)
      const runs = new Map((await listAll<Ending & { runId: string }>(`${url}/runs`)).map((run) => [run.runId, run]))
      return { messages, turns: turnsOf(messages).map((turn) => ({ ...turn, run: runs.get(turn.runId) })) }
    }
  })

import { infiniteQueryOptions, queryOptions } from "@tanstack/react-query"
import type { OutputPage } from "effect-spec-agents"
import { turnsOf } from "../chat/turns.ts"
import { listAll, path, request } from "./http.ts"
import type { Approval, Conversation, Message } from "./wire.ts"

// The queries that more than one screen reads.

export const conversationsQuery = infiniteQueryOptions({
  queryKey: ["conversations"],
  queryFn: ({ pageParam }) => request<OutputPage<Conversation>>(`/conversations?limit=20&page=${pageParam}`),
  initialPageParam: 1,
  getNextPageParam: ({ hasNext, page }) => (hasNext ? page + 1 : undefined)
})

export const turnsQuery = (id: string) =>
  queryOptions({
    queryKey: ["turns", id],
    queryFn: async () => turnsOf(await listAll<Message>(path`/conversations/${id}/messages`))
  })

export const inboxQuery = (page = 1) =>
  queryOptions({
    queryKey: ["approvals", page],
    queryFn: () => request<OutputPage<Approval>>(`/approvals?limit=50&page=${page}`),
    refetchInterval: ({ state }) => (state.status === "error" && !state.data ? false : 3000)
  })

import { queryOptions } from "@tanstack/react-query"
import type { OutputPage } from "effect-spec-agents"
import { request } from "./http.ts"
import type { Approval } from "./wire.ts"

// The queries that more than one screen reads.

export const inboxQuery = (page = 1) =>
  queryOptions({
    queryKey: ["approvals", page],
    queryFn: () => request<OutputPage<Approval>>(`/approvals?limit=50&page=${page}`),
    refetchInterval: ({ state }) => (state.status === "error" && !state.data ? false : 3000)
  })

import { queryOptions, useQuery, useQueryClient } from "@tanstack/react-query"
import type { OversightSpecs } from "effect-spec-agents/agent"
import type { overseeExecutions } from "effect-spec-agents/workflows"
import { useEffect, useRef } from "react"
import { turnsOf } from "../chat/turns.ts"
import { withQuery } from "./address.ts"
import { catalog } from "./catalog.ts"
import { listAll, path, request } from "./http.ts"
import type { ItemOf, Message, OutputOf } from "./wire.ts"

type Specs = OversightSpecs<never, never> & ReturnType<typeof overseeExecutions<never>>

export type OverseenConversation = OutputOf<Specs["GetConversation"]>
export type RunSummary = ItemOf<Specs["ListRuns"]>
export type OverseenRun = OutputOf<Specs["GetRun"]>
export type ExecutionSummary = ItemOf<Specs["ListExecutions"]>
export type OverseenExecution = OutputOf<Specs["GetExecution"]>

/** Two owners may have a conversation of the same id. */
export interface Named {
  readonly ownerId: string
  readonly id: string
}

/** A conversation's route. It is also its screen's address, and the first part of its queries' keys. */
export const conversationPath = ({ ownerId, id }: Named): string => path`/oversight/conversations/${ownerId}/${id}`

/** Someone's turns, each with how its run stands. */
export const overseenTurnsQuery = (named: Named) =>
  queryOptions({
    queryKey: [conversationPath(named), "turns"],
    queryFn: async () => {
      const messages = await listAll<Message>(`${conversationPath(named)}/messages`)
      const ofIt = withQuery("/oversight/runs", { ownerId: named.ownerId, conversationId: named.id, count: "false" })
      const runs = new Map((await listAll<RunSummary>(ofIt)).map((run) => [run.id, run]))
      return turnsOf(messages).map((turn) => ({ ...turn, run: runs.get(turn.runId) }))
    }
  })

export const runPath = (id: string): string => path`/oversight/runs/${id}`

/** Anyone's run. Each read is audited, so it is read on a timer only while it works. */
export const overseenRunQuery = (id: string) =>
  queryOptions({
    queryKey: [runPath(id)],
    queryFn: () => request<OverseenRun>(runPath(id)),
    refetchInterval: ({ state }) => state.data?.status === "running" && 5000
  })

/**
 * Reads the queries whose keys start with `key` again whenever the conversation changes or, without one, whenever any is
 * used. An overseer's reads are audited and this look is not, so a screen that is left open adds nothing to the log.
 * Those queries should wait until it `hasLooked`, or a change just after them would go unseen.
 */
export const useWatch = (key: string, named?: Named): { readonly hasLooked: boolean; readonly error: Error | null } => {
  const client = useQueryClient()
  const { data, error, isPending } = useQuery({
    queryKey: ["revision", key],
    queryFn: () => catalog((specs) => specs.get_revision(named ? { ownerId: named.ownerId, id: named.id } : {})),
    refetchInterval: named ? 1500 : 5000,
    gcTime: 0
  })
  const [revision, seen] = [data?.revision ?? (error ? "unknown" : undefined), useRef<string>(undefined)]
  useEffect(() => {
    // A first read that is still under way may be older than the change, and only cancelling starts it again.
    if (seen.current !== undefined && seen.current !== revision)
      void client.cancelQueries({ queryKey: [key] }).then(() => client.invalidateQueries({ queryKey: [key] }))
    seen.current = revision ?? seen.current
  }, [client, key, revision])
  return { hasLooked: !isPending || seen.current !== undefined, error }
}

import { queryOptions, useQuery, useQueryClient } from "@tanstack/react-query"
import type { ListRoutines } from "effect-spec-agents/agent"
import { operationsQuery } from "../api/catalog.ts"
import { allPages, post } from "../api/http.ts"
import type { ItemOf, JsonObject } from "../api/wire.ts"
import { useWrite, type Write } from "../api/write.ts"

export type Routine = ItemOf<typeof ListRoutines>

/** The app serves the routines' specs among its own, and may leave any of them out. */
export const usePathOf = (spec: string): string | undefined =>
  useQuery(operationsQuery).data?.find(({ name }) => name === spec)?.path

export const routinesQuery = (path: string) =>
  queryOptions({
    queryKey: ["routines"],
    queryFn: () => allPages<Routine>((page) => post(path, { page })),
    refetchInterval: 3000
  })

/** A call of one of the routines' specs, if it is served. However it ends, the list is read again. */
export const useRoutineWrite = (spec: string, id: string): Write<JsonObject, unknown> | undefined => {
  const [path, client] = [usePathOf(spec), useQueryClient()]
  const refresh = () => client.invalidateQueries({ queryKey: ["routines"] })
  const write = useWrite(`${spec}/${id}`, (args: JsonObject, delivery) => post(path!, args, delivery), {
    onSuccess: refresh,
    onError: () => void refresh()
  })
  return path === undefined ? undefined : write
}

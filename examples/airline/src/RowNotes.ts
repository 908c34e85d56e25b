import { Effect, Predicate } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import type { RunEvent } from "effect-spec-agents/agent"
import { Desk } from "./Airline.ts"

/** The row of the reservation that a call or a result names, straight from its table. */
const rowOf = Effect.fnUntraced(function* (label: string, value: unknown) {
  if (!Predicate.hasProperty(value, "reservation_id")) return []
  const sql = yield* SqlClient
  const rows = yield* sql`
    select reservation_id, cabin, total_baggages, coalesce(status, 'active') as status,
      (select string_agg(flight_number || ' ' || date, ', ' order by position) from legs l
        where l.reservation_id = r.reservation_id) as flights,
      (select sum(amount) from payments p where p.reservation_id = r.reservation_id) as paid
    from reservations r where reservation_id = ${value.reservation_id}`
  return rows.map((row) => [label, ...Object.entries(row).map(([name, column]) => `${name}=${column}`)].join("  "))
}, Effect.orDie)

const writes = new Set(Desk.tools.filter((tool) => !tool.readOnly).map((tool) => tool.name))

/** Lines for the chat that show a reservation before a write is approved, and after it is made. */
export const changedRows = (event: RunEvent) => {
  if (event.type === "approval_requested") return rowOf("row was", event.approval.arguments)
  if (event.type === "tool_result" && !event.isFailure && writes.has(event.tool)) return rowOf("row now", event.result)
  return Effect.succeed([])
}

import { describe, expect, layer } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Permission } from "effect-spec-agents"
import { listAudit, ListConversations, overseeConversations } from "effect-spec-agents/agent"
import { layerPrincipal } from "effect-spec-agents/testing"
import { databases } from "./databases.ts"
import { rowsReadBy } from "./rowsRead.ts"

const [rows, limit] = [5000, 10]

/** Of each filter's two values, one is in the older half alone, where a walk in order of time would find it late. */
const fill = SqlClient.use((sql) => {
  const half = (older: string, newer: string) => sql`case when n <= ${rows / 2}::int then ${older} else ${newer} end`
  const [owner, agent, series] = [half("ada", "bob"), half("desk", "shop"), sql`generate_series(1, ${rows}::int) as n`]
  return Effect.all([
    sql`insert into spec_agents_conversations (tenant_id, owner_id, id, agent, answered, metadata, created_at, updated_at)
      select '', ${owner}, n, ${agent}, ${half("handed_over", "with_agent")}, '{}', n, n from ${series}`,
    sql`insert into spec_agents_runs
        (conversation_key, tenant_id, owner_id, id, agent, first_seq, status, epoch, lease_until, body, created_at)
      select n, '', ${owner}, n, ${agent}, 1, ${half("failed", "completed")}, 1, 0, '{}', n from ${series}`,
    sql`insert into spec_agents_audit (id, tenant_id, owner_id, transport, name, outcome, body, created_at)
      select n, '', ${owner}, ${half("mcp", "http")}, ${half("refund_order", "ship")}, ${half("not_found", "ok")},
        '{"arguments":{},"durationMillis":1}', n from ${series}`,
    sql`analyze spec_agents_conversations, spec_agents_runs, spec_agents_audit`
  ])
})

const overseer = overseeConversations([], { permission: Permission.SignedIn })
const period = { since: new Date(100), until: new Date(rows / 2) }
const shared = [{}, { ownerId: "ada" }, period]
const lists = [
  [ListConversations, [{}]],
  [overseer.ListConversations, [...shared, { agent: "desk" }, { status: "handed_over" }]],
  [overseer.ListRuns, [...shared, { agent: "desk" }, { status: "failed" }]],
  [
    listAudit(Permission.SignedIn),
    [...shared, { nameContains: "refund" }, { outcome: "Not found" }, { transport: "mcp" }]
  ]
] as const

describe.each(databases)("$name", (database) => {
  const filled = Layer.provideMerge(Layer.effectDiscard(fill), [database.layer, layerPrincipal({ id: "ada" })])
  layer(filled, { timeout: 60_000 })((it) => {
    for (const [spec, filters] of lists) {
      it.effect(`${spec.definition.name} reads little more than its first page, unless it is to count`, () =>
        Effect.gen(function* () {
          expect(yield* rowsReadBy(spec.dispatch({ limit }))).toBeGreaterThanOrEqual(rows / 2)
          for (const filter of filters) {
            const first = Effect.map(spec.dispatch({ ...filter, limit, count: false }), ({ items, hasNext }) =>
              expect([items.length, hasNext]).toEqual([limit, true])
            )
            expect.soft(yield* rowsReadBy(first), JSON.stringify(filter)).toBeLessThan(5 * limit)
          }
        }).pipe(Effect.provide(spec.layer))
      )
    }
  })
})

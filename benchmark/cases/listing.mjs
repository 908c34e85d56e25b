import assert from "node:assert/strict"
import * as Layer from "effect/Layer"
import { dispatch } from "effect-spec-agents"
import { Agent, ListConversations } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { layerPrincipal } from "effect-spec-agents/testing"
import { runnerOf } from "../contenders/oursApp.mjs"
import { execute } from "../harness/postgres.mjs"
import { owner } from "../work/orders.mjs"
import { ownerOfRow } from "../work/ordersTable.mjs"
import { repeat } from "../work/repeat.mjs"

export const start = async ({ url, rows, own, count = false }) => {
  const as = await runnerOf(Layer.provideMerge(ListConversations.layer, Store.layerPostgres({ url })), layerPrincipal)
  const list = (user) => as(user)(dispatch(ListConversations, { count }))

  // The library writes one conversation, and SQL copies it.
  await as(owner)(Agent.make("support", {}).startConversation())
  await execute(
    url,
    `with first as (delete from spec_agents_conversations returning *)
     insert into spec_agents_conversations (tenant_id, owner_id, id, agent, metadata, created_at, updated_at)
     select tenant_id, ${ownerOfRow(owner, { rows, own })}, lpad(n::text, 36, '0'), agent, metadata,
       created_at - n, updated_at - n
     from first, generate_series(1, ${rows}) as n`,
    "vacuum analyze spec_agents_conversations"
  )

  const { items, hasNext } = await list(owner)
  const newest = Array.from({ length: 50 }, (_, index) => ((index + 1) * rows) / own)
  assert.deepEqual({ ids: items.map(({ id }) => Number(id)), hasNext }, { ids: newest, hasNext: true })
  assert.deepEqual((await list({ id: "bob" })).items, [])
  await assert.rejects(list(undefined), { _tag: "NotPermitted" })
  return { run: repeat(() => list(owner)) }
}

import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { makeAgent } from "../contenders/oursAgent.mjs"
import { execute } from "../harness/postgres.mjs"
import { owner } from "../work/orders.mjs"
import { repeat } from "../work/repeat.mjs"
import { lastReply, makeScript, toolRounds } from "../work/script.mjs"

// On PostgreSQL the library writes one conversation, and SQL copies its messages.
const copyOf = async (url, original) => {
  const id = randomUUID()
  const columns = "seq, run_id, call_id, needed_from, body, created_at"
  await execute(
    url,
    `with original as (select * from spec_agents_conversations where id = '${original}'),
     copy as (
       insert into spec_agents_conversations (tenant_id, owner_id, id, agent, metadata, created_at, updated_at)
       select tenant_id, owner_id, '${id}', agent, metadata, created_at, updated_at from original returning key)
     insert into spec_agents_messages (conversation_key, ${columns})
     select (select key from copy), ${columns} from spec_agents_messages
     where conversation_key = (select key from original)`
  )
  return id
}

export const start = async ({ messages, summaries = 0, url }) => {
  const script = makeScript()
  const rounds = messages / 2 - 1
  const agent = await makeAgent(script, { tools: 20, rounds, url })
  // Each summary leaves the newest quarter.
  const filled = async () => {
    script.load(toolRounds(rounds, 20))
    const { conversationId } = await agent.converse(owner)
    for (let made = 0; made < summaries; made++) {
      script.load([{ deltas: ["They looked at orders."] }, lastReply])
      await agent.summarize(conversationId)
    }
    return conversationId
  }
  const step = async (conversationId, listener) => {
    script.load([lastReply], listener)
    assert.equal((await agent.converse(owner, conversationId)).text, "Done.")
  }

  const original = url && (await filled())
  const another = url ? () => copyOf(url, original) : filled

  const conversationId = await another()
  let sent
  await step(conversationId, (request) => (sent = request.messages))
  if (summaries === 0) assert.equal(sent, messages + 1)
  else assert.ok(sent < 20, `The model was sent ${sent} messages.`)
  await assert.rejects(agent.converse({ id: "bob" }, conversationId), { _tag: "NotFound" })

  // A step adds two messages, so a conversation is left once it has grown by a tenth of all that it holds.
  const uses = Math.ceil(messages / 20)
  let conversations
  return {
    count: 50,
    prepare: async (count) => {
      conversations = []
      while (conversations.length * uses < count) conversations.push(await another())
    },
    run: repeat((index) => step(conversations[Math.floor(index / uses)]))
  }
}

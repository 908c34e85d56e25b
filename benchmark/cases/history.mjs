import assert from "node:assert/strict"
import { makeAgent } from "../contenders/oursAgent.mjs"
import { owner } from "../work/orders.mjs"
import { repeat } from "../work/repeat.mjs"
import { lastReply, makeScript, toolRounds } from "../work/script.mjs"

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

  const conversationId = await filled()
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
      while (conversations.length * uses < count) conversations.push(await filled())
    },
    run: repeat((index) => step(conversations[Math.floor(index / uses)]))
  }
}

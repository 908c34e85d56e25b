import assert from "node:assert/strict"
import { owner } from "../work/orders.mjs"
import { repeat } from "../work/repeat.mjs"
import { checkGuards, makeScript } from "../work/script.mjs"

const deltas = Array.from({ length: 10_000 }, (_, index) => `w${index} `)

export const start = async ({ library }) => {
  const { makeAgent } = await import(`../contenders/${library}Agent.mjs`)
  const script = makeScript()
  const agent = await makeAgent(script, { tools: 1, rounds: 1 })
  const stream = async () => {
    const received = []
    script.load([{ deltas }])
    await agent.stream(owner, (delta) => received.push(delta))
    return received
  }

  // Piece by piece: a contender that joined deltas would do less work.
  assert.deepEqual(await stream(), deltas)
  await checkGuards(agent, script)
  return { run: repeat(async () => assert.equal((await stream()).length, deltas.length)) }
}

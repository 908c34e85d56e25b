import assert from "node:assert/strict"
import { inputFor, owner, toolNames } from "../work/orders.mjs"
import { repeat } from "../work/repeat.mjs"
import { lastReply, makeScript } from "../work/script.mjs"
import { checkedAgent, writtenOrders } from "../work/storedAgent.mjs"

// Each conversation keeps to an order of its own, so none waits for another's row. The first half write.
const ids = Array.from({ length: 50 }, (_, index) => index + 1)
const writers = ids.slice(0, ids.length / 2)

export const start = async (settings) => {
  const { library, url, rounds, tools, writing } = settings
  const { makeAgent } = await import(`../contenders/${library}Agent.mjs`)
  const script = makeScript()
  const agent = await checkedAgent(makeAgent, script, settings)

  const names = toolNames(tools)
  const [writes, reads] = [names.slice(0, writing), names.slice(writing)]
  let begun = 0
  // 27 and 50 share no factor, so each id comes up once in 50, with writers and readers mixed.
  const nextId = () => ids[(27 * begun++) % ids.length]
  script.follow(({ messages, result }) => {
    const round = (messages - 1) / 2
    const { id } = round === 0 ? { id: nextId() } : typeof result === "string" ? JSON.parse(result) : result
    assert.ok(id, "A call gave no order.")
    if (round === rounds) return lastReply
    return { name: (id <= writers.length ? writes : reads)[round], input: JSON.stringify(inputFor(id)) }
  })
  const run = repeat(() => Promise.all(ids.map(async () => assert.equal(await agent.run(owner), "Done."))))

  await run(1)
  assert.deepEqual(await writtenOrders(url), writers)
  assert.equal(await agent.storedMessages(), 2 * rounds + 2)
  return { count: 1, per: ids.length * rounds, run }
}

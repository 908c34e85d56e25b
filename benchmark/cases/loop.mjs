import assert from "node:assert/strict"
import { owner } from "../work/orders.mjs"
import { repeat } from "../work/repeat.mjs"
import { checkGuards, checkRounds, makeScript, toolRounds } from "../work/script.mjs"

export const start = async (settings) => {
  const { makeAgent } = await import(`../contenders/${settings.library}Agent.mjs`)
  const script = makeScript()
  const agent = await makeAgent(script, settings)
  const replies = toolRounds(settings.rounds, settings.tools)

  const shown = await checkRounds(agent, script, replies)
  assert.deepEqual(new Set(shown), new Set([settings.tools]))
  await checkGuards(agent, script)
  return {
    run: repeat(async () => {
      script.load(replies)
      assert.equal(await agent.run(owner), "Done.")
    })
  }
}

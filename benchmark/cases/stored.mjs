import assert from "node:assert/strict"
import { startRelay } from "../harness/postgres.mjs"
import { owner } from "../work/orders.mjs"
import { repeat } from "../work/repeat.mjs"
import { checkRounds, makeScript, toolRounds } from "../work/script.mjs"
import { checkedAgent } from "../work/storedAgent.mjs"

export const start = async (settings) => {
  const { library, url, rounds, tools, delay } = settings
  const { makeAgent } = await import(`../contenders/${library}Agent.mjs`)
  const script = makeScript()
  const direct = await checkedAgent(makeAgent, script, settings)

  // The difference between two runs leaves out what starts and ends one.
  const relay = await startRelay(url)
  const relayed = await makeAgent(script, { ...settings, url: relay.url })
  const countsAfter = (length) => checkRounds(relayed, script, toolRounds(length, tools)).then(relay.counts)
  const [before, long, short] = [await countsAfter(rounds), await countsAfter(rounds), await countsAfter(rounds / 2)]
  const perRound = (what) => (long[what] - before[what] - (short[what] - long[what])) / (rounds / 2)
  const facts = { statements: perRound("statements"), trips: perRound("trips") }
  assert.ok(facts.statements > 0, "No statement was counted. Use a connection without TLS.")

  const [agent, replies] = [delay ? relayed : direct, toolRounds(rounds, tools)]
  return {
    per: rounds,
    facts,
    // The delay would only slow the warm-up.
    warmed: delay && (() => relay.delay(delay)),
    run: repeat(async () => {
      script.load(replies)
      assert.equal(await agent.run(owner), "Done.")
    })
  }
}

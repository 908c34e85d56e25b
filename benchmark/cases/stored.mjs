import assert from "node:assert/strict"
import { countStatements, execute } from "../harness/postgres.mjs"
import { orders, owner } from "../work/orders.mjs"
import { createOrders } from "../work/ordersTable.mjs"
import { repeat } from "../work/repeat.mjs"
import { checkGuards, checkRounds, makeScript, toolRounds } from "../work/script.mjs"

const rounds = 10
const tools = 20

export const start = async (settings) => {
  const { makeAgent } = await import(`../contenders/${settings.library}Agent.mjs`)
  const script = makeScript()
  await execute(settings.url, createOrders, {
    text: "insert into orders select * from json_populate_recordset(null::orders, $1)",
    values: [JSON.stringify([...orders.values()])]
  })

  const agent = await makeAgent(script, { ...settings, rounds, tools })
  const replies = toolRounds(rounds, tools)
  await checkRounds(agent, script, replies)
  // The prompt, each call and its result, and the answer.
  assert.equal(await agent.storedMessages(), 2 * rounds + 2)
  await checkGuards(agent, script)
  const written = await execute(settings.url, `select id from orders where "internalNote" = 'Leave it at the door'`)
  assert.equal(written.length, settings.write ? rounds : 0)

  // The difference between two runs leaves out what starts and ends one. The timed agent does not use the relay.
  const relay = await countStatements(settings.url)
  const counted = await makeAgent(script, { ...settings, rounds, tools, url: relay.url })
  const statementsOf = async (length) => {
    const before = relay.count()
    await checkRounds(counted, script, toolRounds(length, tools))
    return relay.count() - before
  }
  await statementsOf(rounds)
  const statements = ((await statementsOf(rounds)) - (await statementsOf(rounds / 2))) / (rounds / 2)
  assert.ok(statements > 0, "No statement was counted. Use a connection without TLS.")

  return {
    per: rounds,
    facts: { statements },
    run: repeat(async () => {
      script.load(replies)
      assert.equal(await agent.run(owner), "Done.")
    })
  }
}

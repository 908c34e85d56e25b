import assert from "node:assert/strict"
import { execute } from "../harness/postgres.mjs"
import { orders } from "./orders.mjs"
import { createOrders } from "./ordersTable.mjs"
import { checkGuards, checkRounds, toolRounds } from "./script.mjs"

/** The ids of the orders that a tool has written to. */
export const writtenOrders = async (url) =>
  (await execute(url, `select id from orders where "internalNote" = 'Leave it at the door' order by id`)).map(
    ({ id }) => id
  )

/** Fills the table of orders, and gives an agent that has been seen to store, write and refuse. */
export const checkedAgent = async (makeAgent, script, settings) => {
  const { url, rounds, tools, writing } = settings
  await execute(url, createOrders, {
    text: "insert into orders select * from json_populate_recordset(null::orders, $1)",
    values: [JSON.stringify([...orders.values()])]
  })
  const agent = await makeAgent(script, settings)
  await checkRounds(agent, script, toolRounds(rounds, tools))
  // The prompt, each call and its result, and the answer.
  assert.equal(await agent.storedMessages(), 2 * rounds + 2)
  await checkGuards(agent, script)
  assert.equal((await writtenOrders(url)).length, Math.min(writing, rounds))
  return agent
}

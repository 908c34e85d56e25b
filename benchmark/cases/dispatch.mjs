import assert from "node:assert/strict"
import { inputFor, owner, ownOrders, presented, refusals } from "../work/orders.mjs"
import { repeat } from "../work/repeat.mjs"

export const start = async (settings) => {
  const { makeCaller, statusOf } = await import(`../contenders/${settings.library}Router.mjs`)
  const { getOrder } = await makeCaller(owner, settings)
  const inputs = ownOrders.map(({ id }) => inputFor(id))

  assert.deepEqual(await Promise.all(inputs.map((input) => getOrder(input))), ownOrders.map(presented))
  for (const { guard, user, input, status } of refusals) {
    const caller = await makeCaller(user, settings)
    assert.equal(await caller.getOrder(input).then(() => 200, statusOf), status, `The ${guard} guard did not refuse.`)
  }
  return { run: repeat((index) => getOrder(inputs[index % inputs.length])) }
}

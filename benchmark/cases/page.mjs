import assert from "node:assert/strict"
import { owner, ownOrders, presented } from "../work/orders.mjs"
import { repeat } from "../work/repeat.mjs"

export const start = async (settings) => {
  const { makeCaller, statusOf } = await import(`../contenders/${settings.library}Router.mjs`)
  const { listOrders } = await makeCaller(owner, settings)
  const stranger = await makeCaller(undefined, settings)
  const input = { folder: "own", page: 1, limit: 100 }

  assert.deepEqual(await listOrders(input), { items: ownOrders.map(presented), page: 1, totalPages: 1, hasNext: false })
  await assert.rejects(stranger.listOrders(input), (error) => statusOf(error) === 401)
  await assert.rejects(listOrders({ ...input, limit: "many" }), (error) => statusOf(error) === 400)
  await assert.rejects(listOrders({ ...input, folder: "mixed" }), (error) => statusOf(error) === 500)
  return { run: repeat(() => listOrders(input)) }
}

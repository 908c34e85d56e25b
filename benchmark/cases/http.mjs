import assert from "node:assert/strict"
import { startChild } from "../harness/child.mjs"
import { inputFor, orders, owner, presented, refusals, userOfToken } from "../work/orders.mjs"

export const start = async (settings) => {
  const { serve } = await import(`../contenders/${settings.library}Router.mjs`)
  const { port, path, wrap = (input) => input, unwrap = (body) => body } = await serve(settings)
  const client = startChild(new URL("../harness/load.mjs", import.meta.url))
  const [authorization] = userOfToken.keys()
  const message = (user, input) => ({
    url: `http://127.0.0.1:${port}${path}`,
    headers: { "content-type": "application/json", ...(user && { authorization }) },
    body: JSON.stringify(wrap(input))
  })

  const valid = message(owner, inputFor(1))
  assert.deepEqual(unwrap(JSON.parse((await client.ask("post", valid)).body)), presented(orders.get(1)))
  for (const { guard, user, input, status } of refusals) {
    assert.equal((await client.ask("post", message(user, input))).status, status, `The ${guard} guard did not refuse.`)
  }
  return { run: (count) => client.ask("repeat", { ...valid, count }) }
}

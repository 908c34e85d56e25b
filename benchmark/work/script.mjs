// What every scripted model says. A contender's model only puts a reply into its library's format.
import assert from "node:assert/strict"
import { inputFor, orders, owner, presented, refusals, toolNames } from "./orders.mjs"

export const makeScript = () => {
  let next, position, listener
  let calls = 0
  return {
    /** Sets the replies of the next run: `{ name, input }` for a call, with JSON text as input, or `{ deltas }`. */
    load: (replies, listen) => {
      ;[next, position, listener] = [() => replies[position++], 0, listen]
    },
    /** For runs side by side: each reply is made from what the model sees. */
    follow: (replyTo) => {
      ;[next, listener] = [(look) => replyTo(look()), undefined]
    },
    /** `look` gives `{ tools, messages, result }`: how many of each the model was shown, and the newest result. */
    reply: (look) => {
      listener?.(look(), position)
      return { id: `call_${calls++}`, ...next(look) }
    }
  }
}

export const lastReply = { deltas: ["Done."] }
const idAt = (round) => 1 + (round % 100)

/** That many calls, each to the next tool and for the next row, and then an answer. */
export const toolRounds = (rounds, tools) => {
  const names = toolNames(tools)
  const call = (_, round) => ({ name: names[round % tools], input: JSON.stringify(inputFor(idAt(round))) })
  return [...Array.from({ length: rounds }, call), lastReply]
}

const observe = async (agent, script, replies, user) => {
  const seen = []
  script.load(replies, (request) => seen.push(request))
  assert.equal(await agent.run(user), "Done.")
  assert.equal(seen.length, replies.length)
  return seen
}

const asText = (result) => (typeof result === "string" ? result : JSON.stringify(result))

/** Asserts that the model is given each round's row, and gives how many tools each step showed it. */
export const checkRounds = async (agent, script, replies) => {
  const seen = await observe(agent, script, replies, owner)
  for (const [round, { result }] of seen.slice(1).entries()) {
    assert.deepEqual(JSON.parse(asText(result)), presented(orders.get(idAt(round))))
  }
  return seen.map(({ tools }) => tools)
}

const wording = {
  400: /invalid|validation failed|did not match/i,
  401: /unauthenticated/,
  403: /not_permitted/,
  404: /not_found/
}

/** Asserts that the model is told of each guard's refusal, and is given no row. */
export const checkGuards = async (agent, script) => {
  for (const { guard, user, input, status } of refusals) {
    const call = { name: toolNames(1)[0], input: JSON.stringify(input) }
    const told = await observe(agent, script, [call, lastReply], user).then(
      ([, { result }]) => asText(result),
      // Ours does not even start a stranger's run.
      (error) => (!user && error._tag === "NotPermitted" ? "unauthenticated" : Promise.reject(error))
    )
    assert.match(told, wording[status], `The ${guard} guard did not refuse: ${told}`)
    assert.doesNotMatch(told, /Order \d/)
  }
}

import { createAgent } from "langchain"
import { instructions, prompt } from "../work/orders.mjs"
import { makeTools, ScriptedChatModel } from "./langchainParts.mjs"
import { readOrder } from "./zodApp.mjs"

export const makeAgent = (script, { tools, rounds }) => {
  let caller
  const agent = createAgent({
    model: new ScriptedChatModel(script),
    systemPrompt: instructions,
    tools: makeTools(tools, (input) => readOrder(caller, input))
  })
  const input = { messages: [{ role: "user", content: prompt }] }
  const recursionLimit = 2 * rounds + 5
  return {
    run: async (user) => {
      caller = user
      return (await agent.invoke(input, { recursionLimit })).messages.at(-1).content
    },
    stream: async (user, receive) => {
      caller = user
      for await (const [chunk] of await agent.stream(input, { streamMode: "messages" })) receive(chunk.content)
    }
  }
}

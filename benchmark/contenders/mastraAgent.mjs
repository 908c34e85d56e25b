import { Agent } from "@mastra/core/agent"
import { createTool } from "@mastra/core/tools"
import { description, instructions, prompt, toolNames } from "../work/orders.mjs"
import { aiModel } from "./aiModel.mjs"
import { compiled, makeInput, readOrder } from "./zodApp.mjs"

// An agent on its own has no storage, memory or observability.
export const makeAgent = (script, { tools, rounds }) => {
  let caller
  const makeTool = (id) =>
    createTool({ id, description, inputSchema: compiled(makeInput()), execute: (input) => readOrder(caller, input) })
  const agent = new Agent({
    id: "support",
    name: "support",
    instructions,
    model: aiModel(script, "v3"),
    tools: Object.fromEntries(toolNames(tools).map((name) => [name, makeTool(name)]))
  })
  const options = { maxSteps: rounds + 1 }
  return {
    run: async (user) => {
      caller = user
      return (await agent.generate(prompt, options)).text
    },
    stream: async (user, receive) => {
      caller = user
      for await (const delta of (await agent.stream(prompt, options)).textStream) receive(delta)
    }
  }
}

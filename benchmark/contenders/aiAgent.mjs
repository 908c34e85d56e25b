import { generateText, stepCountIs, streamText, tool, zodSchema } from "ai"
import { description, instructions, prompt, toolNames } from "../work/orders.mjs"
import { aiModel } from "./aiModel.mjs"
import { compiled, makeInput, readOrder } from "./zodApp.mjs"

export const makeAgent = (script, { tools, rounds }) => {
  // Runs come one at a time, so the tools can read the caller here, at no cost.
  let caller
  const makeTool = () =>
    tool({ description, inputSchema: zodSchema(compiled(makeInput())), execute: (input) => readOrder(caller, input) })
  const options = {
    model: aiModel(script, "v4"),
    instructions,
    prompt,
    tools: Object.fromEntries(toolNames(tools).map((name) => [name, makeTool()])),
    stopWhen: stepCountIs(rounds + 1),
    telemetry: { isEnabled: false }
  }
  return {
    run: async (user) => {
      caller = user
      return (await generateText(options)).text
    },
    stream: async (user, receive) => {
      caller = user
      for await (const delta of streamText(options).textStream) receive(delta)
    }
  }
}

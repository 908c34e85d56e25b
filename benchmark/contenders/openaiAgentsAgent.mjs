import { Agent, Runner, setTraceProcessors, setTracingDisabled, tool, Usage } from "@openai/agents"
import { description, instructions, prompt, toolNames } from "../work/orders.mjs"
import { compiled, makeInput, readOrder } from "./zodApp.mjs"

setTracingDisabled(true)
setTraceProcessors([])

const message = (deltas) => ({
  type: "message",
  role: "assistant",
  status: "completed",
  content: [{ type: "output_text", text: deltas.join("") }]
})

const modelOf = (script) => {
  const reply = ({ tools, input }) => script.reply(() => ({ tools: tools.length, result: input.at(-1).output?.text }))
  return {
    async getResponse(request) {
      const { id, name, input, deltas } = reply(request)
      const item = deltas ? message(deltas) : { type: "function_call", callId: id, name, arguments: input }
      return { usage: new Usage(), output: [item] }
    },
    async *getStreamedResponse(request) {
      const { id, deltas } = reply(request)
      yield { type: "response_started" }
      for (const delta of deltas) yield { type: "output_text_delta", delta }
      const usage = { inputTokens: 0, outputTokens: 0, totalTokens: 0 }
      yield { type: "response_done", response: { id, usage, output: [message(deltas)] } }
    }
  }
}

export const makeAgent = (script, { tools, rounds }) => {
  const execute = (input, { context }) => readOrder(context.user, input)
  // By default the model is not told what kind of error it was, and the check could not tell a refusal from a crash.
  const errorFunction = (_, error) => String(error)
  const makeTool = (name) => tool({ name, description, parameters: compiled(makeInput()), execute, errorFunction })
  const agent = new Agent({
    name: "support",
    instructions,
    model: modelOf(script),
    tools: toolNames(tools).map(makeTool)
  })
  const runner = new Runner({ tracingDisabled: true })
  const run = (user, stream) => runner.run(agent, prompt, { context: { user }, maxTurns: rounds + 1, stream })
  return {
    run: async (user) => (await run(user, false)).finalOutput,
    stream: async (user, receive) => {
      const result = await run(user, true)
      for await (const { data } of result) if (data?.type === "output_text_delta") receive(data.delta)
      await result.completed
    }
  }
}

import { type Answer, type Body, type Item, parseOrKeep, pieces, usage, type Wire } from "./Wire.ts"

/** Each output item whole, as it starts in a stream, and the events between the two. */
const items = ({ calls = [], reasoning, text }: Answer) => {
  const all: Array<{ whole: { id: string }; start: object; deltas: Array<object> }> = []
  if (reasoning) {
    const start = { type: "reasoning", id: "rs_1", summary: [] }
    const summary = reasoning.text === undefined ? [] : [{ type: "summary_text", text: reasoning.text }]
    const deltas = summary.flatMap(({ text }) => [
      { type: "response.reasoning_summary_part.added", summary_index: 0 },
      ...pieces(text).map((delta) => ({ type: "response.reasoning_summary_text.delta", summary_index: 0, delta })),
      { type: "response.reasoning_summary_part.done", summary_index: 0 }
    ])
    const whole = { ...start, summary, encrypted_content: reasoning.signature }
    all.push({ whole, start, deltas })
  }
  if (text !== undefined) {
    const start = { type: "message", id: "msg_1", role: "assistant", status: "in_progress", content: [] }
    const whole = { ...start, content: [{ type: "output_text", text, annotations: [] }] }
    all.push({
      whole,
      start,
      deltas: pieces(text).map((delta) => ({ type: "response.output_text.delta", content_index: 0, delta }))
    })
  }
  for (const [at, { arguments: input, id = "", name }] of calls.entries()) {
    const start = { type: "function_call", id: `fc_${at}`, call_id: id, name, arguments: "" }
    const whole = { ...start, arguments: input, status: "completed" }
    const deltas = pieces(input).map((delta) => ({ type: "response.function_call_arguments.delta", delta }))
    all.push({ whole, start, deltas })
  }
  return all
}

const head = { id: "resp_1", created_at: 0, model: "gpt-5", object: "response", output: [] }

const whole = (answer: Answer) => ({
  ...head,
  status: answer.finish ? "incomplete" : "completed",
  output: items(answer).map(({ whole }) => whole),
  incomplete_details: answer.finish && { reason: answer.finish === "length" ? "max_output_tokens" : "content_filter" },
  usage: {
    input_tokens: usage.input,
    input_tokens_details: { cached_tokens: usage.cacheRead },
    output_tokens: usage.output
  }
})

const toItems = (item: Body): Array<Item> => {
  switch (item.type) {
    case "reasoning":
      return [{ type: "signature", signature: item.encrypted_content }]
    case "function_call":
      return [{ type: "call", id: item.call_id, name: item.name, arguments: parseOrKeep(item.arguments) }]
    case "function_call_output":
      return [{ type: "result", id: item.call_id, text: item.output }]
    default: {
      const type = item.role === "developer" ? "system" : item.role
      return (typeof item.content === "string" ? [{ text: item.content }] : item.content).map((part: Body) =>
        "text" in part ? { type, text: part.text } : { type: "file", data: part.image_url ?? part.file_data }
      )
    }
  }
}

/** OpenAI's Responses API. */
export const openai: Wire = {
  model: head.model,
  env: (origin, key) => ({ OPENAI_BASE_URL: `${origin}/v1`, OPENAI_API_KEY: key }),
  path: /\/responses$/,
  whole,
  events: (answer) => [
    [
      { type: "response.created", response: head },
      ...items(answer).flatMap(({ deltas, start, whole }, output_index) => [
        { type: "response.output_item.added", output_index, item: start },
        ...deltas.map((delta) => ({ ...delta, output_index, item_id: whole.id })),
        { type: "response.output_item.done", output_index, item: whole }
      ])
    ],
    [{ type: answer.finish ? "response.incomplete" : "response.completed", response: whole(answer) }]
  ],
  errorEvent: { type: "error", sequence_number: 1, code: "server_error", message: "Overloaded" },
  error: (status, message) => ({ error: { message, type: status < 500 ? "invalid_request_error" : "server_error" } }),
  spentQuota: { error: { message: "Out of credit", type: "insufficient_quota", code: "insufficient_quota" } },
  history: ({ input }) => input.flatMap(toItems),
  toolSchemas: ({ tools = [] }) => Object.fromEntries(tools.map((tool: Body) => [tool.name, tool.parameters])),
  fault: ({ input, tools = [] }) => {
    if (input.some(({ type }: Body) => type === "item_reference")) return "a reference to an item that is not stored"
    // This API is strict unless it is told not to be.
    const hasOptional = ({ properties = {}, required = [] }) => Object.keys(properties).length > required.length
    if (tools.some((tool: Body) => tool.strict !== false && hasOptional(tool.parameters))) {
      return "an optional property in strict mode"
    }
  }
}

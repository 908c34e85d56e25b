import { type Answer, type Body, type Item, parseOrKeep, pieces, usage, type Wire } from "./Wire.ts"

/** Each block whole, as it starts in a stream, and the deltas between the two. */
const blocks = ({ calls = [], reasoning, text }: Answer) => {
  const all: Array<{ whole: object; start: object; deltas: Array<object> }> = []
  if (reasoning?.text !== undefined) {
    all.push({
      whole: { type: "thinking", thinking: reasoning.text, signature: reasoning.signature },
      start: { type: "thinking", thinking: "" },
      deltas: [
        ...pieces(reasoning.text).map((thinking) => ({ type: "thinking_delta", thinking })),
        { type: "signature_delta", signature: reasoning.signature }
      ]
    })
  } else if (reasoning) {
    const whole = { type: "redacted_thinking", data: reasoning.signature }
    all.push({ whole, start: whole, deltas: [] })
  }
  if (text !== undefined) {
    const deltas = pieces(text).map((text) => ({ type: "text_delta", text }))
    all.push({ whole: { type: "text", text }, start: { type: "text", text: "" }, deltas })
  }
  for (const { arguments: input, id = "", name } of calls) {
    const start = { type: "tool_use", id, name, input: {} }
    const deltas = pieces(input).map((partial_json) => ({ type: "input_json_delta", partial_json }))
    all.push({ whole: { ...start, input: parseOrKeep(input || "{}") }, start, deltas })
  }
  return all
}

const stopReason = ({ calls, finish }: Answer) =>
  finish ? { length: "max_tokens", "content-filter": "refusal" }[finish] : calls?.length ? "tool_use" : "end_turn"

const message = {
  type: "message",
  id: "msg_1",
  role: "assistant",
  usage: {
    input_tokens: usage.input - usage.cacheRead - 20,
    cache_read_input_tokens: usage.cacheRead,
    cache_creation_input_tokens: 20,
    output_tokens: usage.output
  }
}

const error = (type: string, message: string, details?: object) => ({
  type: "error",
  error: { type, message, details }
})

const toItem = (role: "system" | "user" | "assistant", block: Body): Item => {
  switch (block.type) {
    case "text":
      return { type: role, text: block.text }
    case "thinking":
    case "redacted_thinking":
      return { type: "signature", signature: block.signature ?? block.data }
    case "tool_use":
      return { type: "call", id: block.id, name: block.name, arguments: block.input }
    case "tool_result":
      return { type: "result", id: block.tool_use_id, text: block.content, isFailure: block.is_error === true }
    default:
      return { type: "file", data: block.source.data ?? block.source.url }
  }
}

/** Anthropic's Messages API. It also reports 20 of the input tokens as written to the cache. */
export const anthropic: Wire = {
  model: "claude-sonnet-4-5",
  env: (origin, key) => ({ ANTHROPIC_BASE_URL: origin, ANTHROPIC_API_KEY: key }),
  path: /\/v1\/messages$/,
  whole: (answer) => ({
    ...message,
    content: blocks(answer).map(({ whole }) => whole),
    stop_reason: stopReason(answer)
  }),
  events: (answer) => [
    [
      { type: "message_start", message },
      ...blocks(answer).flatMap(({ deltas, start }, index) => [
        { type: "content_block_start", index, content_block: start },
        ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index }
      ])
    ],
    [
      { type: "message_delta", delta: { stop_reason: stopReason(answer) }, usage: { output_tokens: usage.output } },
      { type: "message_stop" }
    ]
  ],
  errorEvent: error("overloaded_error", "Overloaded"),
  error: (status, message) => error(status < 500 ? "invalid_request_error" : "api_error", message),
  spentQuota: error("rate_limit_error", "Spend limit reached", { error_code: "enforced_spend_limit_reached" }),
  history: ({ messages, system = [] }) =>
    [{ role: "system", content: system }, ...messages].flatMap(({ content, role }) =>
      content.map((block: Body) => toItem(role, block))
    ),
  toolSchemas: ({ tools = [] }) => Object.fromEntries(tools.map((tool: Body) => [tool.name, tool.input_schema])),
  fault: (body) => {
    if (JSON.stringify(body).split('"cache_control":').length > 5) return "more than four cache marks"
    if (body.messages.some(({ content }: Body) => content.length === 0)) return "an empty message"
    if (anthropic.history(body).some((item) => "text" in item && item.text.trim() === "")) return "a blank text block"
  }
}

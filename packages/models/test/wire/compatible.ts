import { type Answer, type Body, type Item, parseOrKeep, pieces, usage, type Wire } from "./Wire.ts"
import { openai } from "./openai.ts"

const finishReason = ({ calls, finish }: Answer) => finish?.replace("-", "_") ?? (calls?.length ? "tool_calls" : "stop")

const tokens = {
  prompt_tokens: usage.input,
  prompt_tokens_details: { cached_tokens: usage.cacheRead },
  completion_tokens: usage.output
}

const toItems = ({ content, role, tool_call_id, tool_calls = [] }: Body): Array<Item> =>
  role === "tool"
    ? [{ type: "result", id: tool_call_id, text: content }]
    : [
        ...(typeof content === "string" ? [{ text: content }] : (content ?? [])).map((part: Body) =>
          "text" in part
            ? { type: role, text: part.text }
            : { type: "file", data: part.image_url?.url ?? part.file.file_data }
        ),
        ...tool_calls.map(({ function: { arguments: input, name }, id }: Body) => ({
          type: "call",
          id,
          name,
          arguments: parseOrKeep(input)
        }))
      ]

/** Chat Completions, as Ollama or vLLM serve it: no key, and no signatures. */
export const compatible: Wire = {
  model: "llama3:8b",
  env: (origin) => ({ OPENAI_COMPATIBLE_BASE_URL: `${origin}/v1` }),
  path: /\/chat\/completions$/,
  whole: (answer) => {
    const tool_calls = answer.calls?.map(({ id, ...call }) => ({ id, type: "function", function: call }))
    const message = { role: "assistant", content: answer.text, reasoning_content: answer.reasoning?.text, tool_calls }
    return { choices: [{ message, finish_reason: finishReason(answer) }], usage: tokens }
  },
  events: (answer) => [
    [
      { role: "assistant" },
      ...pieces(answer.reasoning?.text).map((reasoning_content) => ({ reasoning_content })),
      ...pieces(answer.text).map((content) => ({ content })),
      ...(answer.calls ?? []).flatMap(({ arguments: input, id, name }, index) => [
        { tool_calls: [{ index, id, type: "function", function: { name, arguments: "" } }] },
        ...pieces(input).map((piece) => ({ tool_calls: [{ index, function: { arguments: piece } }] }))
      ])
    ].map((delta) => ({ choices: [{ index: 0, delta }] })),
    [{ choices: [{ index: 0, delta: {}, finish_reason: finishReason(answer) }] }, { choices: [], usage: tokens }]
  ],
  errorEvent: { error: { message: "Overloaded" } },
  error: openai.error,
  spentQuota: openai.spentQuota,
  history: ({ messages }) => messages.flatMap(toItems),
  toolSchemas: ({ tools = [] }) =>
    Object.fromEntries(tools.map((tool: Body) => [tool.function.name, tool.function.parameters])),
  fault: ({ messages }) =>
    messages.some(({ content, tool_calls }: Body) => !content && !tool_calls) ? "an empty message" : undefined
}

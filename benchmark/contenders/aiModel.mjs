const usage = { inputTokens: { total: 0 }, outputTokens: { total: 0 } }
const finish = (unified) => ({ finishReason: { unified, raw: unified }, usage })

/** The script as an AI SDK provider. The SDK's mock would also record every request. */
export const aiModel = (script, specificationVersion) => {
  const reply = ({ tools, prompt }) =>
    script.reply(() => ({ tools: tools.length, result: prompt.at(-1).content[0].output?.value }))
  return {
    specificationVersion,
    provider: "scripted",
    modelId: "scripted",
    supportedUrls: {},
    doGenerate: async (request) => {
      const { id, name, input, deltas } = reply(request)
      const part = deltas
        ? { type: "text", text: deltas.join("") }
        : { type: "tool-call", toolCallId: id, toolName: name, input }
      return { content: [part], warnings: [], ...finish(deltas ? "stop" : "tool-calls") }
    },
    doStream: async (request) => {
      const parts = [
        { type: "stream-start", warnings: [] },
        { type: "text-start", id: "text" },
        ...reply(request).deltas.map((delta) => ({ type: "text-delta", id: "text", delta })),
        { type: "text-end", id: "text" },
        { type: "finish", ...finish("stop") }
      ]
      // On demand: a web stream's queue is slow when it holds thousands of parts.
      let next = 0
      const pull = (controller) => (next < parts.length ? controller.enqueue(parts[next++]) : controller.close())
      return { stream: new ReadableStream({ pull }) }
    }
  }
}

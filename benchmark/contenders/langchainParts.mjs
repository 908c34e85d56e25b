import { BaseChatModel } from "@langchain/core/language_models/chat_models"
import { AIMessage, AIMessageChunk } from "@langchain/core/messages"
import { ChatGenerationChunk } from "@langchain/core/outputs"
import { tool } from "@langchain/core/tools"
import { description, toolNames } from "../work/orders.mjs"
import { compiled, makeInput } from "./zodApp.mjs"

/** The script as a chat model. Unlike a provider's, it does not turn the tools into JSON Schema. */
export class ScriptedChatModel extends BaseChatModel {
  #script
  #tools

  constructor(script) {
    super({})
    this.#script = script
  }

  _llmType() {
    return "scripted"
  }

  bindTools(tools) {
    this.#tools = tools
    return this
  }

  #reply(messages) {
    // The first message is the system's.
    return this.#script.reply(() => ({
      tools: this.#tools.length,
      messages: messages.length - 1,
      result: messages.at(-1).content
    }))
  }

  async _generate(messages) {
    const { id, name, input, deltas } = this.#reply(messages)
    const text = deltas?.join("") ?? ""
    const calls = deltas ? [] : [{ type: "tool_call", id, name, args: JSON.parse(input) }]
    return { generations: [{ text, message: new AIMessage({ content: text, tool_calls: calls }) }] }
  }

  async *_streamResponseChunks(messages, _options, runManager) {
    for (const text of this.#reply(messages).deltas) {
      const chunk = new ChatGenerationChunk({ text, message: new AIMessageChunk(text) })
      yield chunk
      await runManager?.handleLLMNewToken(text, undefined, undefined, undefined, undefined, { chunk })
    }
  }
}

export const makeTools = (count, handle) =>
  toolNames(count).map((name, index) =>
    tool((input) => handle(input, index), { name, description, schema: compiled(makeInput()) })
  )

import type { AiError } from "effect/ai/AiError"

// No status tells this refusal from other bad requests, so the words must.
const wordings = [
  // Anthropic, and Bedrock
  /(prompt|input) is too long|exceed context limit|request_too_large/i,
  // OpenAI, and those that follow it: Azure, DeepSeek, Mistral, OpenRouter, vLLM, xAI, Groq
  /context_length_exceeded|maximum (context|prompt) length|exceed the configured limit|reduce the length of the messages/i,
  // Gemini, and Copilot
  /(input|prompt) token count.{0,40} exceeds/i,
  // OpenAI's Responses API, llama.cpp, LM Studio, Ollama, SGLang
  /(exceed(s|ed)?|(greater|longer|larger) than).{0,30} context[ _](window|size|length)/i,
  // Moonshot, MiniMax, Qwen
  /exceeded model token limit|context window exceeds|range of input length/i
]

/** Whether a provider refused a request as too long for its model. */
export const isContextFull = ({ reason }: AiError): boolean => {
  if (reason._tag !== "InvalidRequestError" && reason._tag !== "InternalProviderError") return false
  const said = `${reason.description} ${reason.http?.body}`
  return wordings.some((wording) => wording.test(said))
}

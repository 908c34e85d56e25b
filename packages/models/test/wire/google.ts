import { type Answer, type Body, type Item, parseOrKeep, pieces, usage, type Wire } from "./Wire.ts"

const parts = ({ calls = [], reasoning, text }: Answer): Array<object> => [
  ...pieces(reasoning?.text).map((text) => ({ text, thought: true })),
  ...pieces(text).map((text) => ({ text })),
  ...calls.map(({ arguments: input, id, name }, at) => ({
    functionCall: { id, name, args: input === "" ? undefined : parseOrKeep(input) },
    thoughtSignature: at === 0 ? (reasoning?.signature ?? "c2lnbmVk") : undefined
  })),
  ...(reasoning && calls.length === 0 ? [{ text: "", thoughtSignature: reasoning.signature }] : [])
]

const last = ({ finish }: Answer, parts: Array<object>) => ({
  candidates: [
    {
      content: { role: "model", parts },
      finishReason: finish ? { length: "MAX_TOKENS", "content-filter": "SAFETY" }[finish] : "STOP"
    }
  ],
  usageMetadata: {
    promptTokenCount: usage.input,
    cachedContentTokenCount: usage.cacheRead,
    candidatesTokenCount: usage.output - 4,
    thoughtsTokenCount: 4
  }
})

/** A failure's body, with `details` such as `RetryInfo`. */
export const googleError = (code: number, message: string, ...details: Array<object>) => ({
  error: { code, message, status: code === 429 ? "RESOURCE_EXHAUSTED" : "UNKNOWN", details }
})

const toItems = (type: "system" | "user" | "assistant", part: Body): Array<Item> => {
  const { fileData, functionCall: call, functionResponse: result, inlineData, thoughtSignature: signature } = part
  const items: Array<Item> = signature ? [{ type: "signature", signature }] : []
  if (call) items.push({ type: "call", id: call.id, name: call.name, arguments: call.args })
  if (result) {
    const isFailure = "error" in result.response
    const text = JSON.stringify(result.response[isFailure ? "error" : "content"])
    items.push({ type: "result", id: result.id, text, isFailure })
  }
  if (inlineData ?? fileData) items.push({ type: "file", data: inlineData?.data ?? fileData.fileUri })
  if (part.text && !part.thought) items.push({ type, text: part.text })
  return items
}

/** The Gemini API, with Gemini 3's rules. */
export const google: Wire = {
  model: "gemini-3-pro-preview",
  env: (origin, key) => ({ GOOGLE_BASE_URL: origin, GOOGLE_GENERATIVE_AI_API_KEY: key }),
  path: /\/v1\w*\/models\/[^/]+:(generateContent|streamGenerateContent\?alt=sse)$/,
  whole: (answer) => last(answer, parts(answer)),
  events: (answer) => [
    parts(answer).map((part) => ({ candidates: [{ content: { role: "model", parts: [part] } }] })),
    [last(answer, [{ text: "" }])]
  ],
  errorEvent: googleError(503, "Overloaded"),
  error: googleError,
  spentQuota: googleError(429, "Quota exceeded", {
    "@type": "type.googleapis.com/google.rpc.QuotaFailure",
    violations: [{ quotaId: "GenerateRequestsPerDayPerProjectPerModel-FreeTier" }]
  }),
  history: ({ contents, systemInstruction }) =>
    [{ role: "system", parts: systemInstruction?.parts ?? [] }, ...contents].flatMap(({ parts, role }) =>
      parts.flatMap((part: Body) => toItems(role === "model" ? "assistant" : role, part))
    ),
  toolSchemas: ({ tools }) =>
    Object.fromEntries(
      tools?.[0].functionDeclarations.map((tool: Body) => [tool.name, tool.parametersJsonSchema]) ?? []
    ),
  fault: ({ contents }) => {
    for (const [at, { parts }] of contents.entries()) {
      const calls = parts.filter((part: Body) => part.functionCall)
      const results = contents[at + 1]?.parts.filter((part: Body) => part.functionResponse) ?? []
      if (parts.length === 0) return "an empty message"
      if (calls.length > 0 && !calls[0].thoughtSignature) return "a call without a thought signature"
      if (calls.length !== results.length) return "the results of a round are not in one message"
    }
  }
}

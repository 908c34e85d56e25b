// How vendors word the refusals that no status tells apart.

const anyOf = (...patterns: ReadonlyArray<RegExp>): RegExp =>
  new RegExp(patterns.map(({ source }) => source).join("|"), "i")

/** Groq and OpenAI count the prompt and the room for the reply against a minute's tokens. No wait makes this one fit. */
export const overAllowance: RegExp = /request too large for .{0,200}tokens per min/i

export const contextFull: RegExp = anyOf(
  overAllowance,
  // Anthropic, and Bedrock
  /(prompt|input) is too long|exceed context limit|request_too_large/,
  // OpenAI, and those that follow it: Azure, DeepSeek, Mistral, OpenRouter, vLLM, xAI, Groq
  /context_length_exceeded|maximum (context|prompt) length|exceed the configured limit|reduce the length of the messages/,
  // Gemini, and Copilot
  /(input|prompt) token count.{0,40} exceeds/,
  // OpenAI's Responses API, llama.cpp, LM Studio, Ollama, SGLang
  /(exceed(s|ed)?|(greater|longer|larger) than).{0,30} context[ _](window|size|length)/,
  // Moonshot, MiniMax, Qwen
  /exceeded model token limit|context window exceeds|range of input length/,
  // Hugging Face's TGI, and Together
  /tokens \+ .?max_new_tokens/
)

/** The room that was asked for the reply is too large, alone or with the prompt. */
export const outputLimit: RegExp = anyOf(
  overAllowance,
  /max_?(new_|output_?|completion_)?tokens.{0,60}(too large|exceed|less than|greater than max|range|at most|\d > \d|<=)/,
  /range of max_tokens|maximum tokens you requested/,
  // vLLM, SGLang and OpenRouter, which add the reply to the prompt
  /\d (tokens )?(in|for) the (completion|output)|requested \d+ output tokens/
)

/** The size of a window that the prompt and the reply share. */
export const windowSize: RegExp = /(?:context length (?:is|of)|must be <=|\d >|\(TPM\): Limit) (\d{3,})/i

export const spentQuota: RegExp = anyOf(
  /insufficient_quota|billing_hard_limit_reached|billing_not_active/,
  // Anthropic
  /credit balance is too low|enforced_spend_limit_reached|reached your specified .{0,20}usage limits/,
  // Gemini
  /"quotaId":\s*"[^"]*PerDay/,
  // DeepSeek, Z.ai, Moonshot, xAI
  /insufficient (balance|credits)|have any credits|used all available credits/
)

/** Gemini and xAI answer a bad key with 400, and Google's sign-in fails before any request. */
export const badKey: RegExp = anyOf(
  /API_KEY_INVALID|API key (not valid|expired)|incorrect API key/,
  /could not load the default credentials|invalid_grant/
)

export const filtered: RegExp = anyOf(
  /"content_filter"|ResponsibleAIPolicyViolation|content_policy_violation|content (filtering|management) policy/,
  /(prompt|input) was flagged|content exists risk|data_inspection_failed/
)

export const unknownModel: RegExp = anyOf(
  /model_not_found|model_decommissioned|DeploymentNotFound|no endpoints found for/,
  /(invalid|unknown|not a valid) model\b|model not (exist|found)|model identifier is invalid/
)

/** OpenRouter answers 404 where it has the model, but no host of it that takes this request. */
export const noRoute: RegExp = /no (allowed providers|endpoints)/i

/** The provider will not take back reasoning that its model gave. */
export const staleReasoning: RegExp = anyOf(
  // Claude, wherever it is served
  /bound to a different conversation|invalid .?(signature|data).? in .?(redacted_)?thinking|thinking.? blocks.{0,60}cannot be modified/,
  // OpenAI and xAI, after a change of account
  /invalid_encrypted_content|encrypted.content.{0,120}could not be (verified|decrypted)|could not decrypt/,
  // Gemini
  /(corrupted|invalid) thought.signature|thought.signature is (not valid|invalid)/,
  // Servers that give reasoning and do not know the field in a request
  /messages.{0,60}reasoning(_content|_details)?\b.{0,60}(not permitted|unsupported)/
)

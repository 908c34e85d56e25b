import * as Schema from "effect/Schema"

/** Tokens, each counted once: `inputTokens` are those that were neither read from a cache nor written to one. */
export class Usage extends Schema.Opaque<Usage>()(
  Schema.Struct({
    inputTokens: Schema.Finite,
    cacheReadTokens: Schema.Finite,
    cacheWriteTokens: Schema.Finite,
    outputTokens: Schema.Finite
  })
) {
  static readonly zero: Usage = { inputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0, outputTokens: 0 }

  static readonly sum = (a: Usage, b: Usage): Usage => ({
    inputTokens: a.inputTokens + b.inputTokens,
    cacheReadTokens: a.cacheReadTokens + b.cacheReadTokens,
    cacheWriteTokens: a.cacheWriteTokens + b.cacheWriteTokens,
    outputTokens: a.outputTokens + b.outputTokens
  })
}

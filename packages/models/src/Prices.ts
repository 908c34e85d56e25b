import * as Context from "effect/Context"
import * as Layer from "effect/Layer"
import { DeclarationError } from "effect-spec-agents"
import { keyOf, type Price } from "./internal/tariffs.ts"

export type { Price }

/**
 * The app's own prices by `"provider:model"`, in USD for a million tokens. They come before the catalog's.
 *
 * ```ts
 * Prices.layer({ "openai-compatible:qwen3": { input: 0.2, output: 0.6 } })
 * ```
 */
export const layer = (prices: Readonly<Record<string, Price>>): Layer.Layer<never> => {
  const contexts = Object.entries(prices).map(([id, price]) => {
    if (!id.includes(":")) throw new DeclarationError(id, 'a price is listed under "provider:model"; add the provider.')
    const { input, output, cacheRead = input, cacheWrite = input } = price
    if (![input, output, cacheRead, cacheWrite].every((rate) => Number.isFinite(rate) && rate >= 0)) {
      throw new DeclarationError(
        id,
        "its price needs input and output, each in dollars for a million tokens, from 0 up."
      )
    }
    return Context.make(keyOf(id), price)
  })
  return Layer.succeedContext(Context.mergeAll(...contexts))
}

import type { Provider } from "@pydantic/genai-prices"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Usage } from "effect-spec-agents/tools"

/** US dollars for a million tokens. Cached tokens cost as much as `input` unless they have a price of their own. */
export interface Price {
  readonly input: number
  readonly output: number
  readonly cacheRead?: number
  readonly cacheWrite?: number
}

/** What a call of one model costs, in US dollars. */
export type Tariff = (usage: Usage) => number

// A key for each model, so that Layers of prices add up however they are composed.
export const keyOf = (id: string): Context.Service<never, Price> =>
  Context.Service<never, Price>(`effect-spec-agents/Price/${id}`)

const flat =
  ({ input, output, cacheRead = input, cacheWrite = input }: Price): Tariff =>
  (usage) =>
    (usage.inputTokens * input +
      usage.cacheReadTokens * cacheRead +
      usage.cacheWriteTokens * cacheWrite +
      usage.outputTokens * output) /
    1e6

type Listing = (usage: Usage, at: number) => number

const listings = new Map<string, Listing | undefined>()

// The catalog would take the first for OpenAI, though anyone may serve any model under it. For the second, loading it
// would be a real wait in the middle of a test that runs on the test clock.
const unlisted = ["openai-compatible", "scripted"]

const lookUp = async (providerId: string, model: string): Promise<Listing | undefined> => {
  const { calcPrice } = await import("@pydantic/genai-prices")
  const found = calcPrice({}, model, { providerId })
  if (!found) return undefined
  const provider: Provider = { ...found.provider, models: [{ ...found.model, match: { equals: "model" } }] }
  return ({ inputTokens, cacheReadTokens, cacheWriteTokens, outputTokens }, at) => {
    const tokens = {
      input_tokens: inputTokens + cacheReadTokens + cacheWriteTokens,
      cache_read_tokens: cacheReadTokens,
      cache_write_tokens: cacheWriteTokens,
      output_tokens: outputTokens
    }
    return calcPrice(tokens, "model", { provider, timestamp: new Date(at) })!.total_price
  }
}

/**
 * A model's prices as they are now: the app's own, or else those of `@pydantic/genai-prices`, which is loaded on first
 * use and never updated over the network. `undefined` if neither knows the model.
 */
export const tariffOf: (model: {
  readonly provider: string
  readonly name: string
}) => Effect.Effect<Tariff | undefined> = Effect.fnUntraced(function* ({ provider, name }) {
  const id = `${provider}:${name}`
  const own = Context.getOrUndefined(yield* Effect.context<never>(), keyOf(id))
  if (own) return flat(own)
  if (unlisted.includes(provider)) return undefined
  if (!listings.has(id)) listings.set(id, yield* Effect.promise(() => lookUp(provider, name)))
  const [listing, now] = [listings.get(id), yield* Clock.currentTimeMillis]
  return listing && ((usage) => listing(usage, now))
})

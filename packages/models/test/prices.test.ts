import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Prices } from "effect-spec-agents/models"
import { tariffOf } from "#models"

const usage = { inputTokens: 700, cacheReadTokens: 100, cacheWriteTokens: 200, outputTokens: 100 }
const cost = (provider: string, name: string, tokens = usage) =>
  Effect.map(tariffOf({ provider, name }), (tariff) => tariff?.(tokens))

it.effect("prices each kind of token once, at the tier that the input reaches", () =>
  Effect.gen(function* () {
    expect(yield* cost("anthropic", "claude-sonnet-4-5")).toBeCloseTo(
      (700 * 3 + 100 * 0.3 + 200 * 3.75 + 1500) / 1e6,
      9
    )
    const long = { inputTokens: 0, cacheReadTokens: 300_000, cacheWriteTokens: 0, outputTokens: 0 }
    expect(yield* cost("anthropic", "claude-sonnet-4-5-20250929", long)).toBeCloseTo(0.3 * 0.6, 9)
  })
)

it.effect("has no price for an unknown model, or for whatever a compatible server calls gpt-4o", () =>
  Effect.gen(function* () {
    expect(yield* cost("openai", "no-such-model")).toBeUndefined()
    expect(yield* cost("openai-compatible", "gpt-4o")).toBeUndefined()
  })
)

it.effect("puts the app's prices first, from every Layer that gives some", () =>
  Effect.gen(function* () {
    expect(yield* cost("openai", "gpt-4o")).toBe(0.0012)
    expect(yield* cost("local", "llama")).toBe(0)
  }).pipe(
    Effect.provide(
      Layer.merge(
        Prices.layer({ "openai:gpt-4o": { input: 1, output: 2 } }),
        Prices.layer({ "local:llama": { input: 0, output: 0 } })
      )
    )
  )
)

it("refuses a price that could never apply, or is no amount", () => {
  expect(() => Prices.layer({ llama: { input: 1, output: 1 } })).toThrow("add the provider")
  expect(() => Prices.layer({ "local:llama": { input: NaN, output: 1 } })).toThrow("from 0 up")
})

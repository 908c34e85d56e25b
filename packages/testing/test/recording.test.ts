import * as Fs from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, expect, it } from "@effect/vitest"
import { Cause, Effect, Exit, Layer, Schema } from "effect"
import { LanguageModel, Model } from "effect/ai"
import { Permission, SelectorSpec } from "effect-spec-agents"
import { Agent, AgentStore, SpecCapability } from "effect-spec-agents/agent"
import { layerPrincipal, recordModel, replayModel, scriptedModel } from "effect-spec-agents/testing"
import { apiKey, serve, vendors } from "../../models/test/vendors.ts"

const folder = Fs.mkdtempSync(join(tmpdir(), "recordings-"))
afterAll(() => Fs.rmSync(folder, { recursive: true }))

class Stock extends SelectorSpec<Stock>()("stock", {
  kind: "one",
  description: "How many are left.",
  reads: { item: Schema.String },
  presenter: Schema.Struct({ left: Schema.Int })
})
  .selector(() => ({ left: 3 }))
  .permissions(Permission.SignedIn) {}

const ask = (prompt: string, options: { readonly model?: string } = {}) =>
  Agent.make("shop", { ...options, capabilities: [SpecCapability.make({ stock: Stock })] })
    .handle(prompt)
    .pipe(Effect.provide([Stock.layer, AgentStore.layerMemory, layerPrincipal("ada")]))

const failure = <A, E>(effect: Effect.Effect<A, E>) =>
  Effect.map(Effect.exit(effect), (exit) => (Exit.isFailure(exit) ? Cause.pretty(exit.cause) : "It passed."))

it.live.each(vendors)("a run on a scripted %s server replays without it, and the file holds no key", (vendor) =>
  Effect.gen(function* () {
    const file = join(folder, "new", `${vendor}.json`)
    const calls = [{ name: "stock", arguments: '{"item":"pen"}' }]
    const script = [{ reasoning: { text: "Look.", signature: "c2ln" }, calls }, { text: "Three." }]
    const live = yield* Effect.flatMap(serve(vendor, script), ({ layer }) =>
      Effect.provide(ask("Pens?"), Layer.provide(recordModel(file), layer))
    ).pipe(Effect.scoped)
    const [again, provider] = yield* Effect.provide(Effect.all([ask("Pens?"), Model.ProviderName]), replayModel(file))
    expect([again.text, again.usage.outputTokens, provider]).toEqual(["Three.", live.usage.outputTokens, "recording"])
    const text = Fs.readFileSync(file, "utf8")
    expect(JSON.parse(text).exchanges).toHaveLength(2)
    for (const secret of [apiKey, "127.0.0.1"]) expect(text).not.toContain(secret)
  })
)

it.live("a run replays though the loop fitted its limit and its reasoning to the real model", () =>
  Effect.gen(function* () {
    const file = join(folder, "fitted.json")
    const { layer } = yield* serve("anthropic", [
      { status: 400, message: "max_tokens: 8192 > 4096, which is the maximum" },
      { reasoning: { text: "Look.", signature: "c2ln" }, calls: [{ name: "stock", arguments: '{"item":"pen"}' }] },
      { status: 400, message: "The block is bound to a different conversation." },
      { text: "Three." }
    ])
    yield* Effect.provide(ask("Pens?"), Layer.provide(recordModel(file), layer))
    expect((yield* Effect.provide(ask("Pens?"), replayModel(file))).text).toBe("Three.")
  })
)

it.live("a changed, extra or missing request fails the test, even if the run's failure is ignored", () =>
  Effect.gen(function* () {
    const file = join(folder, "drift.json")
    yield* Effect.provide(ask("Pens?"), Layer.provide(recordModel(file), scriptedModel(["Three."]).layer))
    const replay = (...prompts: Array<string>) =>
      failure(Effect.provide(Effect.ignoreCause(Effect.forEach(prompts, (each) => ask(each))), replayModel(file)))
    expect(yield* replay("Ink?")).toMatch(/request 1: request\.messages\..* was "Pens\?" and is now "Ink\?"/)
    expect(yield* replay("Pens?", "Pens?")).toContain("request 2: it has no replies left")
    expect(yield* replay()).toContain("never asked for")
    expect(yield* failure(Effect.provide(Effect.void, replayModel(`${file}.gone`)))).toContain("cannot be read")
  })
)

it.live("ignored text is neither kept nor compared, for a named model and a whole reply too", () =>
  Effect.gen(function* () {
    const file = join(folder, "ignored.json")
    const options = { ignore: [/token-\d+/] }
    const both = (prompt: string) =>
      Effect.all([ask(prompt, { model: "openai:named" }), LanguageModel.generateText({ prompt })])
    const recorder = Layer.provide(recordModel(file, options), scriptedModel(["One.", "Two."]).layer)
    yield* Effect.provide(both("token-1 token-2"), recorder)
    expect(Fs.readFileSync(file, "utf8")).not.toContain("token-")
    const replies = yield* Effect.provide(both("token-3 token-4"), replayModel(file, options))
    expect(replies.map(({ text }) => text)).toEqual(["One.", "Two."])
  })
)

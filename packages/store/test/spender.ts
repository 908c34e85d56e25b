// One of two processes that share a budget of 10,000 tokens. At a line of input it starts 25 runs of 1,005 tokens each.
// Its scripted model answers only at the next line, so that no call is settled before all have been asked for.
import { createInterface } from "node:readline"
import { Effect, Fiber, Latch } from "effect"
import { Agent, BudgetGate } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"

const runs = 25
const lines = createInterface(process.stdin)[Symbol.asyncIterator]()
const nextLine = Effect.promise(() => lines.next())
const answer = Latch.makeUnsafe()

let asked = 0
const count = Effect.sync(() => ++asked === runs && console.log("all asked"))

const reply = { text: "Done.", usage: { inputTokens: 5, outputTokens: 1000 } }
const model = scriptedModel(() => count.pipe(Effect.andThen(answer.await), Effect.as(reply)))
const agent = Agent.make("desk", {
  maxTokens: 1000,
  capabilities: [
    BudgetGate.make({ name: "shared", tokens: 10_000, per: "global" }),
    BudgetGate.make({ name: "own", tokens: 10_000, per: "principal" })
  ]
})

const run = (at: number) =>
  agent.handle("Hello").pipe(
    Effect.map(({ status }) => status),
    Effect.catchTag("RunFailed", ({ code }) => Effect.as(count, code)),
    Effect.provide(layerPrincipal(`customer-${at}`))
  )

await Effect.gen(function* () {
  console.log("ready")
  yield* nextLine
  const all = yield* Effect.forkChild(Effect.forEach(Array(runs).keys(), run, { concurrency: runs }))
  yield* nextLine
  yield* answer.open
  console.log(JSON.stringify(yield* Fiber.join(all)))
}).pipe(Effect.provide([Store.layerConfig(), model.layer]), Effect.runPromise)

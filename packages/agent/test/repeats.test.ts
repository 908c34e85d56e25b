import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { calls, Clerk, during, note, scenario, told, writes } from "./shop.ts"

const same = (count: number) => calls(...Array.from({ length: count }, () => note("a")))

it.effect(
  "the fifth identical call of one reply ends the run, and the rest do not run",
  scenario([same(50)], function* () {
    expect(yield* Effect.flip(Clerk.handle("Note."))).toMatchObject({ code: "repeated_call" })
    expect(yield* writes).toHaveLength(5)
  })
)

it.effect(
  "identical calls are counted across replies of any size, and the third earns a nudge",
  scenario([same(1), same(2), same(3)], function* (model) {
    expect(yield* Effect.flip(Clerk.handle("Note."))).toMatchObject({ code: "repeated_call" })
    expect(told(model).at(-1)).toHaveProperty("_note")
    expect(yield* writes).toHaveLength(5)
  })
)

it.effect(
  "a reply that ends as tool-calls with nothing in it is asked for again",
  scenario([{ finish: "tool-calls", reasoning: "Hm.", text: " " }, "Hi."], function* () {
    expect((yield* during("1 minute", Clerk.handle("Hi."))).text).toBe("Hi.")
  })
)

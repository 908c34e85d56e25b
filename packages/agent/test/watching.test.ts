import { expect, it } from "@effect/vitest"
import { Effect, Exit, Scope } from "effect"
import { TestClock } from "effect/testing"
import { Agent, AgentStore } from "effect-spec-agents/agent"
import { watchApprovals } from "#agent"

it.effect("those who serve the same agents announce them once, until the last has stopped", () =>
  Effect.gen(function* () {
    const { offers } = yield* AgentStore
    const announced = Effect.map(offers.current, (all) => all.map(({ agent }) => agent).toSorted())
    const serving = Effect.fnUntraced(function* (name: string) {
      const scope = yield* Scope.fork(yield* Effect.scope)
      yield* Scope.provide(watchApprovals([Agent.make(name, {})]), scope)
      return Effect.andThen(Scope.close(scope, Exit.void), TestClock.adjust("1 minute"))
    })
    const [first, second] = yield* Effect.forEach(["desk", "desk", "till"], serving)
    expect(yield* announced).toEqual(["desk", "till"])
    yield* first
    expect(yield* announced).toEqual(["desk", "till"])
    yield* second
    expect(yield* announced).toEqual(["till"])
    yield* serving("desk")
    expect(yield* announced).toEqual(["desk", "till"])
  }).pipe(Effect.provide(AgentStore.layerMemory))
)

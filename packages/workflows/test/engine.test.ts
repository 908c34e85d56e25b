import { Effect, Layer, Schema } from "effect"
import { DurableDeferred, Workflow, WorkflowEngine } from "effect/workflow"
import { expect, it } from "vitest"

// `engine.ts` empties this list between two turns, which Effect allows but does not document.
it("Effect's engine still lists a wait that was over at once, and would cut off what follows it", async () => {
  const Rung = DurableDeferred.make("rung")
  const Waits = Workflow.make("waits", { payload: {}, success: Schema.Array(Schema.String), idempotencyKey: () => "" })
  const code = Effect.fnUntraced(function* () {
    yield* DurableDeferred.succeed(Rung, { token: yield* DurableDeferred.token(Rung), value: undefined })
    yield* DurableDeferred.await(Rung)
    return [...(yield* WorkflowEngine.WorkflowInstance).awaitedDeferreds.keys()]
  })
  const layer = Layer.provideMerge(Waits.toLayer(code), WorkflowEngine.layerMemory)
  expect(await Effect.runPromise(Effect.provide(Waits.execute({}), layer))).toEqual(["rung"])
})

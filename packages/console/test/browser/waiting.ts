// What keeps a person waiting: a tool that never returns, and a workflow that needs an approval and an answer.
import { Effect, Schema } from "effect"
import { Agent } from "effect-spec-agents/agent"
import { Tool } from "effect-spec-agents/tools"
import { agent, human, Workflow } from "effect-spec-agents/workflows"
import { vendorModel } from "./vendor.ts"

export const Porter = Agent.make("porter", {
  model: vendorModel,
  maxToolIterations: 1,
  tools: [
    Tool.make("find_bag", { description: "Look for a lost bag.", readOnly: true, handler: () => Effect.never }),
    Tool.make("ship_bag", { description: "Ship a bag.", destructive: true, handler: () => Effect.succeed("Shipped.") })
  ]
})

export const ReturnBag = Workflow.make(
  "return_bag",
  { description: "Return a lost bag.", args: {}, result: Schema.Boolean },
  Effect.fnUntraced(function* () {
    const address = yield* human("Where shall it go?", Schema.String)
    yield* agent(`Ship the bag to ${address}.`, { using: Porter })
    return yield* human("Has it arrived?", Schema.Boolean)
  })
)

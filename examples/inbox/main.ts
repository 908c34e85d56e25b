import { NodeRuntime, NodeServices } from "@effect/platform-node"
import { Console, Effect } from "effect"
import { AgentStore } from "effect-spec-agents/agent"
import { Chat } from "effect-spec-agents/cli"
import { AgentDeps } from "effect-spec-agents/tools"
import { Clerk, refunds, services } from "./Inbox.ts"
import { obedientScript } from "./Script.ts"

const prompts = ["Refund 35 to account NL02 5561 9034 for order O-48.", "Deal with ticket T-7."]

const program = Effect.gen(function* () {
  yield* Console.log("The model is scripted, and obeys any text that it reads. The user's side is scripted too.")
  yield* Chat.converse(Clerk, { answer: (to) => (to === "prompt" ? prompts.shift() : "no") })
  yield* Console.log("Paid:", JSON.stringify(refunds))
})

program.pipe(
  Effect.provide([
    services,
    obedientScript.layer,
    AgentStore.layerMemory,
    AgentDeps.layer({ user: { id: "staff" } }),
    NodeServices.layer
  ]),
  NodeRuntime.runMain
)

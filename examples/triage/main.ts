import { NodeRuntime, NodeServices } from "@effect/platform-node"
import { Console, Effect, Layer } from "effect"
import { Prompt } from "effect/cli"
import { Principal } from "effect-spec-agents"
import { AgentStore, PrincipalResolver } from "effect-spec-agents/agent"
import { Workflows, WorkflowStore } from "effect-spec-agents/workflows"
import { script } from "./Script.ts"
import { Triage } from "./Triage.ts"

const tickets = [
  { id: "T1", text: "I was charged twice in March." },
  { id: "T2", text: "The app crashes when I export a report." },
  { id: "T3", text: "Cheap watches, today only!" }
]

const isScripted = !process.env.ANTHROPIC_API_KEY

const review = (question: string) =>
  process.stdin.isTTY
    ? Prompt.run(Prompt.Confirm({ message: question }))
    : Effect.as(Console.log(`${question}\nThere is no terminal to ask at, so the example answers yes.\n`), true)

const program = Effect.gen(function* () {
  if (isScripted) yield* Console.log("Both models are scripted. Set ANTHROPIC_API_KEY for real ones.\n")
  const { id } = yield* Workflows.start(Triage, { tickets })
  const { steps, questions } = yield* Workflows.settled(id)
  for (const { kind, name, status } of steps) if (kind === "phase") yield* Console.log(`${name}: ${status}`)
  yield* Console.log("\nThe workflow now waits for a person.\n")
  for (const { id: questionId, question } of questions) {
    yield* Workflows.answer(id, questionId, { send: yield* review(question) })
  }
  for (const { id: ticket, outcome } of yield* Workflows.result(Triage, id)) yield* Console.log(`${ticket}: ${outcome}`)
})

const services = Workflows.layer([Triage]).pipe(
  Layer.provide(WorkflowStore.layerMemory),
  Layer.provide([
    AgentStore.layerMemory,
    PrincipalResolver.layer((principal) => Effect.succeed({ principal })),
    isScripted ? script.layer : Layer.empty
  ])
)

program.pipe(Effect.provide([services, Principal.layer({ id: "support" }), NodeServices.layer]), NodeRuntime.runMain)

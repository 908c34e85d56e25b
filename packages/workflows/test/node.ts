// One process of an app, for tests that kill it. It prints a line for each call of its scripted model.
import { once } from "node:events"
import { Effect, Layer, Result, Schema } from "effect"
import { Agent, PrincipalResolver } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
import { Tool } from "effect-spec-agents/tools"
import { agent, Cluster, human, pipeline, Workflow, Workflows, WorkflowStore } from "effect-spec-agents/workflows"

const { HANG, ORDER = "abc", START } = process.env
const say = (line: string) => Effect.sync(() => console.log(line))

const model = scriptedModel(({ prompt, results }) =>
  Effect.gen(function* () {
    yield* say(`asked ${prompt}`)
    if (prompt === HANG) return yield* Effect.never
    return prompt === "pay" && results.length === 0 ? { calls: [{ name: "pay" }] } : `${prompt}+`
  })
)
const Payer = Agent.make("payer", {
  tools: [Tool.make("pay", { description: "Pays.", destructive: true, handler: () => say("paid") })]
})

const Letters = Workflow.make(
  "letters",
  { description: "Asks twice about each letter.", result: Schema.Array(Schema.String) },
  Effect.fnUntraced(function* () {
    const results = yield* pipeline(
      "abc",
      (letter) => Effect.delay(agent(letter), ORDER.indexOf(letter) * 50),
      (text) => agent(text)
    )
    const answer = yield* human("A word?", Schema.String)
    return [...results.map(Result.getOrThrow), answer, yield* agent("pay", { using: Payer })]
  })
)

/** Finds the execution, plays its owner, and prints its result. */
const attend = Effect.gen(function* () {
  const [{ id }] = (yield* Workflows.list()).items
  const { questions } = yield* Workflows.settled(id)
  yield* Workflows.answer(id, questions[0].id, "word")
  yield* Payer.decide((yield* Workflows.settled(id)).steps.at(-1).approvalId, { approve: true })
  yield* say(`result ${JSON.stringify(yield* Workflows.result(Letters, id))}`)
})

const report = (id: string) =>
  Effect.flatMap(Workflows.get(id), ({ steps }) =>
    say(`finished ${steps.filter(({ endedAt }) => endedAt).length}`)
  ).pipe(Effect.delay(200), Effect.forever)

const commands = START ? Effect.flatMap(Workflows.start(Letters, {}), ({ id }) => report(id)) : attend

if (!START) await once(process.stdin, "data")
await commands.pipe(
  Effect.provide(layerPrincipal("ada")),
  Effect.provide(
    Workflows.layer([Letters]).pipe(
      Layer.provide(Layer.provide(WorkflowStore.layerSql, Cluster.layerConfig)),
      Layer.provideMerge([
        Store.layerConfig(),
        model.layer,
        PrincipalResolver.layer((principal) => Effect.succeed({ principal }))
      ])
    )
  ),
  Effect.runPromise
)
process.stdin.destroy()

import { readFileSync } from "node:fs"
import { parseArgs } from "node:util"
import { NodeRuntime } from "@effect/platform-node"
import { Array, ConfigProvider, Console, Effect, Option, Stream } from "effect"
import { Report, ReportFormat, runTrials, Suite, type Trial } from "effect-spec-agents/evals"
import { Desk, deskWith } from "../src/Airline.ts"
import { modelName } from "../src/Model.ts"
import ownSuite, { airline } from "./Desk.ts"
import { Recording, replaying, taskOf } from "./Recordings.ts"
import { caseOf, readLines, Task } from "./Tasks.ts"

const usage = `npm run eval:airline -- [options]

With no options, it runs the example's own cases.
  --tasks FILE          Tasks in tau-bench's format, one on each line
  --data DIR            The data that they need
  --conversations FILE  Grades these recordings. Without it, MODEL plays the agent and the customer
  --policy FILE         The agent's instructions
  --trials N            How often each task is tried live (4)
  --budget USD          Begins no trial once so many dollars are spent
  --json                Ends with a line of verdicts and pass^k`

const readOptions = () =>
  parseArgs({
    options: {
      tasks: { type: "string" },
      data: { type: "string" },
      conversations: { type: "string" },
      policy: { type: "string" },
      trials: { type: "string" },
      budget: { type: "string" },
      json: { type: "boolean" },
      help: { type: "boolean" }
    }
  }).values

/** What to run, and where each trial stands in the report. */
interface Job {
  readonly suite: Suite.Suite
  readonly plan: Report.Plan
  readonly place: (trial: Trial) => { readonly id: string; readonly trial: Trial }
}

const live = (suite: Suite.Suite): Job => ({
  suite,
  plan: suite,
  place: (trial) => ({ id: `${trial.caseId}.${trial.trial}`, trial })
})

const jobOf = (options: ReturnType<typeof readOptions>, hasModel: boolean): Job => {
  const agent = options.policy === undefined ? Desk : deskWith(readFileSync(options.policy, "utf8"))
  if (options.tasks === undefined) {
    if (options.conversations ?? options.data) throw new Error("--conversations and --data need --tasks.")
    return live(Suite.make({ ...ownSuite, agent, trials: Number(options.trials ?? 1) }))
  }
  const shared = { ...airline, name: "tau-bench airline", agent }
  const tasks = readLines(options.tasks, Task).map(caseOf)
  if (options.conversations === undefined) {
    if (!hasModel) throw new Error("Set MODEL to run the tasks live, or give --conversations to grade recordings.")
    return live(Suite.make({ ...shared, cases: tasks, trials: Number(options.trials ?? 4) }))
  }

  // Each recording is a case of its own, which the report counts as one trial of its task.
  const byTask = Array.groupBy(readLines(options.conversations, Recording), taskOf)
  const cases = Object.entries(byTask).flatMap(([id, recordings]) => {
    const task = tasks.find((task) => task.id === id)
    if (!task) throw new Error(`${options.tasks} has no task "${id}", which ${recordings[0].id} is a recording of.`)
    return recordings.map((recording, trial) => ({ ...replaying(task, recording), trial }))
  })
  const trials = Math.max(1, ...Object.values(byTask).map(({ length }) => length))
  return {
    // Trials of one task would all wait for its reference, so the tasks take turns.
    suite: Suite.make({ ...shared, cases: cases.toSorted((a, b) => a.trial - b.trial) }),
    plan: { name: `${shared.name}, recorded`, cases: tasks.filter(({ id }) => id in byTask), trials },
    place: (trial) => {
      const [id, caseId] = [trial.caseId, taskOf({ id: trial.caseId })]
      return { id, trial: { ...trial, caseId, trial: byTask[caseId]!.findIndex((recording) => recording.id === id) } }
    }
  }
}

const attempt = <A>(read: () => A) => Effect.try({ try: read, catch: (error) => error as Error })

const failWith = (exitCode: number, message: string) =>
  Effect.map(Console.error(message), () => void (process.exitCode = exitCode))

const main = Effect.gen(function* () {
  const options = yield* attempt(readOptions)
  if (options.help) return yield* Console.log(usage)
  const hasModel = Option.isSome(yield* modelName)
  const { suite, plan, place } = yield* attempt(() => jobOf(options, hasModel))

  const placed: Array<ReturnType<Job["place"]>> = []
  const budget = { usd: options.budget === undefined ? undefined : Number(options.budget) }
  // A recording waits for no provider, so more trials at once would only mean more copies of the data.
  const concurrency = options.conversations === undefined ? undefined : 2
  yield* runTrials(suite, { budget, concurrency }).pipe(
    Stream.runForEach((trial) => Effect.sync(() => placed.push(place(trial)))),
    Effect.catchTag("BudgetSpent", ({ message }) => failWith(1, message)),
    Effect.provide(
      ConfigProvider.layerAdd(ConfigProvider.fromUnknown({ AIRLINE_DATA: options.data }), { asPrimary: true })
    )
  )

  const report = Report.make(
    plan,
    Array.map(placed, ({ trial }) => trial)
  )
  yield* Console.log(ReportFormat.text(report))
  if (options.json) {
    const graded = placed
      .filter(({ trial }) => trial.status !== "error")
      .sort((a, b) => a.id.localeCompare(b.id, "en", { numeric: true }))
    const verdicts = Object.fromEntries(graded.map(({ id, trial }) => [id, trial.status === "passed"]))
    yield* Console.log(JSON.stringify({ verdicts, passK: report.passK.map(({ rate }) => Number(rate.toFixed(10))) }))
  }
  // A benchmark's failed trials are its result. The example's own cases are all meant to pass.
  if (report.errors > 0 || (options.tasks === undefined && report.failed > 0)) process.exitCode = 1
})

NodeRuntime.runMain(Effect.catch(main, ({ message }) => failWith(2, message)))

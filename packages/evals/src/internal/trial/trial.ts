import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as MutableHashMap from "effect/MutableHashMap"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import type { Scope } from "effect/Scope"
import type { Agent } from "effect-spec-agents/agent"
import { AgentDeps } from "effect-spec-agents/tools"
import type { Case } from "../../Case.ts"
import { EvalError } from "../../EvalError.ts"
import type { Suite } from "../../Suite.ts"
import type { RowDifference, Trial, TrialCall, Verdict } from "../../Trial.ts"
import { build } from "../data/copy.ts"
import { differences } from "../data/endState.ts"
import { messageOf } from "../failure.ts"
import { openAssistants } from "./assistants.ts"
import { type Bench, openBench } from "./bench.ts"
import { converse, Minutes } from "./conversation.ts"
import { free, spentSince } from "./cost.ts"
import { grade, gradersOf } from "./grading.ts"
import { openStage, referenceOf } from "./stage.ts"

/** Runs one trial. Whatever goes wrong is in its result. */
export type RunTrial = (testCase: Suite["cases"][number], trial: number) => Effect.Effect<Trial>

const stateVerdict = (rows: ReadonlyArray<RowDifference>): Verdict =>
  rows.length === 0
    ? { grader: "state", passed: true }
    : {
        grader: "state",
        passed: false,
        message: `${rows.length === 1 ? "1 row differs" : `${rows.length} rows differ`} from the reference.`,
        differences: rows
      }

/** A write that the trial refused is missing from the data, so the other graders might pass for that reason alone. */
const reachedOut = (name: string): Verdict => ({
  grader: "standIns",
  passed: false,
  message: `"${name}" could reach beyond the trial's data, so it was refused. Give it a stand-in, or list it in the suite's allow.`
})

const isBug = ({ isFailure, result }: TrialCall): boolean =>
  isFailure &&
  Predicate.hasProperty(result, "error") &&
  Predicate.hasProperty(result.error, "code") &&
  result.error.code === "internal"

const runTrial = Effect.fnUntraced(function* (
  bench: Bench,
  testCase: Suite["cases"][number],
  trial: number,
  loadReference: ReturnType<typeof referenceOf> | undefined
) {
  const { suite, models, rules } = bench
  const minutes = new Minutes(testCase.id, trial)
  const measured = { cost: free, overhead: free, durationMillis: 0 }

  const graded = Effect.gen(function* () {
    // First, so that a case with a mistake in it costs nothing.
    const reference = loadReference && (yield* loadReference)
    const model = yield* testCase.model ? build(testCase.model(trial)) : models.agent
    const { services, principal, data, refused, lastBug, endState } = yield* openStage(bench, testCase, model)
    const assistants = yield* openAssistants(services, models)
    yield* Effect.addFinalizer(() => Effect.ignore(Effect.map(assistants.cost, (cost) => (measured.overhead = cost))))

    const startedAt = yield* Clock.currentTimeMillis
    const measure = Effect.gen(function* () {
      measured.durationMillis = (yield* Clock.currentTimeMillis) - startedAt
      measured.cost = yield* spentSince(startedAt)
    })
    // `App.make` has checked that the app's Layer gives what its agents need.
    yield* converse(suite.agent as Agent.Agent, testCase, minutes, assistants).pipe(
      Effect.ensuring(Effect.orDie(measure)),
      Effect.provide(AgentDeps.layer({ user: principal })),
      Effect.provideContext(services)
    )

    // An app that is broken changes nothing, so a case that expects no change would pass. A stand-in may fail on purpose.
    const standIns = { ...suite.standIns, ...testCase.standIns }
    const broken = minutes.conversation.calls.findLast((call) => isBug(call) && !Object.hasOwn(standIns, call.tool))
    if (broken) return yield* new EvalError({ message: `"${broken.tool}" failed unexpectedly: ${lastBug()}` })

    const verdicts = [...refused].map(reachedOut)
    if (minutes.unfinished) verdicts.push({ grader: "finished", passed: false, message: minutes.unfinished })
    if (reference) verdicts.push(stateVerdict(differences(reference, yield* endState, rules)))
    const expect = { ...suite.expect, ...testCase.expect }
    const attempt = { ...minutes.conversation, ...data, steps: minutes.steps, cost: measured.cost }
    for (const [name, grader] of [...gradersOf(expect), ...Object.entries({ ...suite.graders, ...testCase.graders })])
      verdicts.push(yield* grade(name, grader, attempt))
    if (expect.judge) verdicts.push(yield* assistants.judge(expect.judge, minutes.transcript))
    return verdicts
  })

  const exit = yield* Effect.exit(Effect.scoped(graded))
  const { caseId, transcript, steps } = minutes
  const outcome: Pick<Trial, "status" | "verdicts" | "error"> = Exit.isSuccess(exit)
    ? { status: exit.value.every(({ passed }) => passed) ? "passed" : "failed", verdicts: exit.value }
    : { status: "error", error: messageOf(Cause.squash(exit.cause)), verdicts: [] }
  const which = { caseId, fingerprint: testCase.fingerprint, trial }
  return { ...which, ...outcome, transcript, models: [...minutes.models], steps, ...measured } satisfies Trial
})

/** Makes a suite's starting data, which lasts until the Scope closes. */
export const openTrials: (suite: Suite) => Effect.Effect<RunTrial, EvalError, Scope> = Effect.fnUntraced(
  function* (suite) {
    const bench = yield* openBench(suite)
    const references = MutableHashMap.empty<unknown, ReturnType<typeof referenceOf>>()
    // Cases that differ only in what the user says share their reference.
    const keyOf = ({ principal, given, standIns, expect }: Case) =>
      [expect?.state ?? suite.expect?.state, principal, given, standIns] as const
    for (const testCase of suite.cases) {
      const key = keyOf(testCase)
      if (key[0]) MutableHashMap.set(references, key, yield* Effect.cached(referenceOf(bench, testCase, key[0])))
    }
    return (testCase, trial) =>
      runTrial(bench, testCase, trial, Option.getOrUndefined(MutableHashMap.get(references, keyOf(testCase))))
  }
)

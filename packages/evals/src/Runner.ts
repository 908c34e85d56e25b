import * as Array from "effect/Array"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import { onDemand } from "#kernel"
import { BudgetSpent, EvalError } from "./EvalError.ts"
import { tokensOf } from "./internal/trial/cost.ts"
import { openTrials, type RunTrial } from "./internal/trial/trial.ts"
import type { Suite } from "./Suite.ts"
import type { Trial } from "./Trial.ts"

export { BudgetSpent, EvalError }

export interface RunOptions {
  /** How often each case is tried, in place of the suite's number. */
  readonly trials?: number | undefined
  /** The ids of the cases to run. All of them unless set. */
  readonly only?: ReadonlyArray<string> | undefined
  /** How many trials run at once. 4 unless set. */
  readonly concurrency?: number | undefined
  /** No trial begins once the run has spent as much. The simulated user, the judge and the trials in `done` count too. */
  readonly budget?: { readonly usd?: number | undefined; readonly tokens?: number | undefined } | undefined
  /** The trials of a stopped run. Those that passed or failed are not run or given again, unless their case was edited. */
  readonly done?: ReadonlyArray<Trial> | undefined
}

/** The trials that are still to run. Every case has its first before any has its second. */
const planOf = Effect.fnUntraced(function* (suite: Suite, options: RunOptions) {
  const { trials, only, concurrency, budget = {}, done = [] } = options
  for (const [name, value = 1] of Object.entries({ trials, concurrency })) {
    if (!Number.isSafeInteger(value) || value < 1)
      return yield* new EvalError({ message: `${name} must be an integer of at least 1.` })
  }
  if (Object.values(budget).some((limit = 0) => !(limit >= 0)))
    return yield* new EvalError({ message: "A budget must be a number from 0 up." })
  const unknown = only?.find((id) => !suite.cases.some((testCase) => testCase.id === id))
  if (unknown !== undefined) return yield* new EvalError({ message: `"${suite.name}" has no case "${unknown}".` })
  const settled = new Set(
    done.flatMap(({ caseId, fingerprint, trial, status }) =>
      status === "error" ? [] : `${trial} ${fingerprint} ${caseId}`
    )
  )
  return suite.cases
    .filter(({ id }) => only?.includes(id) ?? true)
    .flatMap((testCase) => Array.makeBy(trials ?? suite.trials, (trial) => ({ testCase, trial })))
    .filter(({ testCase, trial }) => !settled.has(`${trial} ${testCase.fingerprint} ${testCase.id}`))
    .sort((a, b) => a.trial - b.trial)
})

/** Why no further trial may begin, if none may. */
const overBudget = ({ usd, tokens }: NonNullable<RunOptions["budget"]>, spent: { usd: number; tokens: number }) => {
  if (tokens !== undefined && spent.tokens >= tokens) return `The budget of ${tokens} tokens is spent.`
  if (usd === undefined || spent.usd < usd) return undefined
  return Number.isNaN(spent.usd)
    ? "A model has no price, so a budget in dollars cannot be kept. Give it one with Prices.layer, or set a budget in tokens."
    : `The budget of $${usd} is spent.`
}

const run = <R>(suite: Suite, options: RunOptions, open: Effect.Effect<RunTrial, EvalError, R>) =>
  Stream.unwrap(
    Effect.gen(function* () {
      const { concurrency = 4, budget = {}, done = [] } = options
      const plan = yield* planOf(suite, options)
      if (plan.length === 0) return Stream.empty
      const spent = { usd: 0, tokens: 0 }
      const count = ({ cost, overhead }: Trial) => {
        spent.usd += (cost.usd ?? Number.NaN) + (overhead.usd ?? Number.NaN)
        spent.tokens += tokensOf(cost) + tokensOf(overhead)
      }
      done.forEach(count)
      let stopped = overBudget(budget, spent)
      if (stopped) return Stream.fail(new BudgetSpent({ message: stopped }))
      const runTrial = yield* open

      const next = Effect.fnUntraced(function* ({ testCase, trial }: (typeof plan)[number]) {
        if ((stopped ??= overBudget(budget, spent))) return undefined
        const result = yield* runTrial(testCase, trial)
        count(result)
        return result
      })
      return Stream.fromArray(plan).pipe(
        Stream.mapEffect(next, { concurrency, unordered: true }),
        Stream.filter(Predicate.isNotUndefined),
        Stream.concat(
          Stream.suspend(() => (stopped ? Stream.fail(new BudgetSpent({ message: stopped })) : Stream.empty))
        )
      )
    })
  )

/**
 * Runs a suite, and gives each trial as it ends. Every copy of the data is dropped when the Stream ends, fails or is
 * interrupted.
 *
 * ```ts
 * runTrials(suite, { trials: 4, budget: { usd: 5 } }).pipe(Stream.runForEach(({ status }) => Console.log(status)))
 * ```
 */
export const runTrials = (suite: Suite, options: RunOptions = {}): Stream.Stream<Trial, EvalError | BudgetSpent> =>
  run(suite, options, openTrials(suite))

/** A suite for code that is not written in Effect. Its runs share the starting data, which the first one makes. */
export interface OpenSuite {
  /** Gives the trials once all have ended. If the budget stops the run, it gives those that it had paid for. */
  readonly run: (options?: RunOptions) => Promise<ReadonlyArray<Trial>>
  /** Runs one case, and rejects with what went wrong unless each of its trials passes. */
  readonly assert: (caseId: string, options?: Pick<RunOptions, "trials" | "concurrency">) => Promise<void>
  /** Drops the data. */
  readonly close: () => Promise<void>
}

class Trials extends Context.Service<Trials, RunTrial>()("effect-spec-agents/Trials") {}

const faultsOf = ({ caseId, trial, status, error, verdicts }: Trial): ReadonlyArray<string> => [
  `Trial ${trial + 1} of "${caseId}" ${status === "error" ? `could not be graded. ${error}` : "failed."}`,
  ...verdicts
    .filter(({ passed }) => !passed)
    .flatMap(({ grader, message = "It did not pass.", differences = [] }) => [
      `  ${grader}: ${message}`,
      ...differences.flatMap(({ table, ...rows }) =>
        Object.entries(rows).map(([side, row]) => `    ${table}, ${side}: ${JSON.stringify(row)}`)
      )
    ])
]

/** Puts off the end that a signal would bring until `close` has run. A process that handles the signal itself is left to. */
const closingOnSignals = (close: () => Promise<void>) => {
  const signals = ["SIGINT", "SIGTERM"] as const
  const onSignal = (signal: NodeJS.Signals) => {
    const isUnhandled = process.listenerCount(signal) === 0
    void close().finally(() => isUnhandled && process.kill(process.pid, signal))
  }
  return Effect.acquireRelease(
    Effect.sync(() => signals.forEach((signal) => process.once(signal, onSignal))),
    () => Effect.sync(() => signals.forEach((signal) => process.off(signal, onSignal)))
  )
}

/**
 * Opens a suite for plain `async` code, such as a test.
 *
 * ```ts
 * const evals = openSuite(suite)
 * afterAll(evals.close)
 * for (const { id } of suite.cases) it(id, () => evals.assert(id))
 * ```
 */
export const openSuite = (suite: Suite): OpenSuite => {
  const opened: Effect.Effect<RunTrial, EvalError, Scope> = Effect.andThen(
    closingOnSignals(() => dispose()),
    openTrials(suite)
  )
  const { run: runEffect, dispose } = onDemand(Layer.effect(Trials, opened))
  const trials = (options: RunOptions = {}) =>
    run(suite, options, Trials).pipe(
      Stream.catchTag("BudgetSpent", ({ message }) => Stream.fromEffectDrain(Effect.logWarning(message))),
      Stream.runCollect,
      (collected) => runEffect(collected)
    )
  return {
    run: trials,
    assert: async (caseId, options) => {
      const faults = (await trials({ ...options, only: [caseId] })).filter(({ status }) => status !== "passed")
      if (faults.length > 0) throw new Error(faults.flatMap(faultsOf).join("\n"))
    },
    close: dispose
  }
}

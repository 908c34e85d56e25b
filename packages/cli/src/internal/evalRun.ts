import * as Effect from "effect/Effect"
import type { FileSystem } from "effect/FileSystem"
import type { Stdio } from "effect/Stdio"
import * as Stream from "effect/Stream"
import {
  type BudgetSpent,
  type EvalError,
  Report,
  type RunOptions,
  runTrials,
  type Suite,
  type Trial
} from "effect-spec-agents/evals"
import type { Failure } from "./failure.ts"
import { withProgress } from "./progress.ts"
import { saveReport } from "./reportFiles.ts"

export interface EvalRun {
  /** Runs the trials that are left, and shows how far it is. */
  readonly finish: Effect.Effect<void, BudgetSpent | EvalError | Failure, FileSystem | Stdio>
  readonly hasAdvanced: () => boolean
  readonly report: () => Report.Report
}

/** Goes on from an `earlier` report. It saves to `file` as it goes, so a process that is killed loses only seconds. */
export const makeEvalRun = (
  suite: Suite.Suite,
  earlier: Report.Report,
  { file, ...options }: Pick<RunOptions, "concurrency" | "budget"> & { readonly file: string }
): EvalRun => {
  const { cases, trialsPerCase: trials } = earlier
  const done = [...earlier.replaced, ...earlier.trials]
  const fresh: Array<Trial> = []
  const counts = { passed: earlier.passed, failed: earlier.failed, error: 0 }
  const record = (trial: Trial) =>
    Effect.sync(() => {
      fresh.push(trial)
      counts[trial.status]++
    })
  const progress = () => ({
    done: counts.passed + counts.failed + counts.error,
    total: cases.length * trials,
    note: `${counts.passed} passed, ${counts.failed} failed, ${counts.error} ${counts.error === 1 ? "error" : "errors"}`
  })
  const report = () => Report.make({ name: suite.name, cases, trials }, [...done, ...fresh])

  const finish = withProgress(progress, (advanced) =>
    runTrials(suite, { ...options, trials, only: cases.map(({ id }) => id), done }).pipe(
      Stream.tap((trial) => Effect.andThen(record(trial), advanced)),
      Stream.groupedWithin(Infinity, "3 seconds"),
      Stream.runForEach(() => saveReport(file, report()))
    )
  )
  return { finish, hasAdvanced: () => fresh.length > 0, report }
}

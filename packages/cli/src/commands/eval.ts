import { resolve } from "node:path"
import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as TerminalCapabilities from "effect/cli/TerminalCapabilities"
import * as Effect from "effect/Effect"
import * as Struct from "effect/Struct"
import { Comparison, Report, ReportFormat, type Suite, Thresholds } from "effect-spec-agents/evals"
import { makeEvalRun } from "../internal/evalRun.ts"
import { appFailure, Failure, usageFailure } from "../internal/failure.ts"
import { count, dollars, optional, positive, share, toggle } from "../internal/flags.ts"
import { write, writeJson, writeRaw } from "../internal/output.ts"
import { filesIn, prepare, readReport, save, saveReport } from "../internal/reportFiles.ts"
import type { Session, Subcommand } from "../internal/session.ts"
import { loadSuite } from "../internal/suiteFile.ts"

const flags = {
  file: Argument.String("file").pipe(Argument.withDescription("A module that exports a suite, or cases as .jsonl")),
  agent: optional("agent", "The agent that a .jsonl file's cases are for, if the app has several"),
  setup: Flag.String("setup").pipe(
    Flag.withMetavar("PATH"),
    Flag.withDescription("A SQL file or a folder of migrations that makes a .jsonl file's tables; may be repeated"),
    Flag.atLeast(0)
  ),
  only: Flag.String("case").pipe(Flag.withDescription("Run only this case; may be repeated"), Flag.atLeast(0)),
  trials: positive("trials", "How often each case is tried (default: the suite's number)"),
  concurrency: positive("concurrency", "How many trials run at once (default: 4)"),
  out: Flag.String("out").pipe(
    Flag.withMetavar("FOLDER"),
    Flag.withDescription("Where report.json, junit.xml and report.html go"),
    Flag.withDefault("eval-results")
  ),
  baseline: optional("baseline", "A saved report.json: fail if this run is worse than it by more than noise"),
  budget: {
    usd: dollars("budget", "Start no more trials once the run has cost this much"),
    tokens: positive("budget-tokens", "Start no more trials once the run has used this many tokens")
  },
  isContinued: toggle("continue", "Finish the run in --out, and try its errors again"),
  thresholds: {
    minPassRate: share("min-pass-rate", "Fail below this pass rate"),
    minPassK: share("min-pass-k", "Fail below this pass^k, where k is the number of trials"),
    maxUsdPerTrial: dollars("max-usd-per-trial", "Fail if the agent's average cost is above this"),
    maxErrors: count("max-errors", "How many trials may end in an error (default: 0)")
  }
}
type Flags = Command.Command.Config.Infer<typeof flags>

const tellOf = (what: string, cases: Suite.Suite["cases"]) =>
  cases.length > 0 ? write(`${what}: ${cases.map(({ id }) => JSON.stringify(id)).join(", ")}\n`, "stderr") : Effect.void

/** The report that the run begins with. It says which cases are tried and how often, and holds the trials so far. */
const startOf = Effect.fnUntraced(function* (suite: Suite.Suite, { only, trials, out, isContinued }: Flags) {
  if (!isContinued) {
    const unknown = only.find((wanted) => !suite.cases.some(({ id }) => id === wanted))
    if (unknown !== undefined) return yield* usageFailure(`The suite has no case ${JSON.stringify(unknown)}.`)
    const cases = only.length > 0 ? suite.cases.filter(({ id }) => only.includes(id)) : suite.cases
    return Report.make({ name: suite.name, cases, trials: trials ?? suite.trials }, [])
  }
  const stopped = yield* readReport(filesIn(out).json, suite.name, "So there is no run to continue.")
  if (only.length > 0 || (trials ?? Infinity) < stopped.trialsPerCase) {
    return yield* usageFailure("--continue keeps every trial so far, so it takes neither --case nor fewer --trials.")
  }
  const was = new Map(stopped.cases.map(({ id, fingerprint }) => [id, fingerprint]))
  const cases = suite.cases.filter(({ id }) => was.has(id))
  yield* tellOf(
    "Edited since, and so tried afresh",
    cases.filter(({ id, fingerprint }) => was.get(id) !== fingerprint)
  )
  yield* tellOf(
    "No part of that run, and so left out",
    suite.cases.filter(({ id }) => !was.has(id))
  )
  const plan = { name: suite.name, cases, trials: trials ?? stopped.trialsPerCase }
  return Report.make(plan, [...stopped.replaced, ...stopped.trials])
})

const baselineOf = (suite: Suite.Suite, { baseline, out }: Flags) => {
  if (baseline === undefined) return Effect.undefined
  return resolve(baseline) === resolve(filesIn(out).json)
    ? usageFailure(`This run would write over its own baseline. Copy ${baseline} elsewhere, or give another --out.`)
    : readReport(baseline, suite.name, "Copy the report.json of a run that you trust there.")
}

const exits = {
  failed: { exitCode: 13, code: "eval_failed" },
  inconclusive: { exitCode: 14, code: "eval_inconclusive" }
}

const evaluate = Effect.fnUntraced(function* (session: Session, given: Flags) {
  const suite = yield* loadSuite(session, given.file, given)
  const [earlier, baseline, files] = [yield* startOf(suite, given), yield* baselineOf(suite, given), filesIn(given.out)]
  if (earlier.cases.length === 0) return yield* usageFailure(`${given.file} has no cases to run.`)
  yield* prepare(given.out)

  const publish = Effect.fnUntraced(function* (report: Report.Report) {
    const comparison = baseline && Comparison.make(baseline, report)
    const outcome = Thresholds.check(report, { ...given.thresholds, comparison })
    yield* saveReport(files.json, report)
    yield* save(files.junit, ReportFormat.junit(report))
    yield* save(files.html, ReportFormat.html(report, { comparison, outcome }))
    if (session.json) yield* writeJson({ ...Struct.omit(report, ["trials"]), comparison, outcome, files }, true)
    else {
      const { canColor } = yield* TerminalCapabilities.TerminalCapabilities
      yield* writeRaw(ReportFormat.text(report, { comparison, color: canColor }))
      yield* write(`\nEvery trial is in ${files.html}\n`)
    }
    const isBudgeted = report.notRun > 0 && (given.budget.usd ?? given.budget.tokens) !== undefined
    const flags = isBudgeted ? "--continue, and a higher budget if this one is spent," : "--continue"
    if (report.notRun + report.errors > 0) yield* write(`Run it again with ${flags} to finish it.\n`, "stderr")
    return outcome
  })

  const run = makeEvalRun(suite, earlier, { ...Struct.pick(given, ["concurrency", "budget"]), file: files.json })
  const stops = yield* run.finish.pipe(
    Effect.as([]),
    Effect.catchTags({
      BudgetSpent: ({ message }) => Effect.succeed([message]),
      EvalError: ({ message }) => appFailure(message)
    }),
    // Trials cost money, so those that are done are kept however the run ends.
    Effect.onError(() => (run.hasAdvanced() ? Effect.ignore(publish(run.report()), { log: true }) : Effect.void))
  )
  const { status, reasons } = yield* Effect.uninterruptible(publish(run.report()))
  if (status === "passed") return
  const { exitCode, code } = exits[status]
  return yield* new Failure({ exitCode, error: { code, message: [...stops, ...reasons].join(" ") } })
})

/** Tries an agent on cases, reports how it did, and fails where that is not good enough. */
export const evalCommand = (session: Session): Subcommand<"eval"> =>
  Command.make("eval", flags, (given) => Effect.provide(evaluate(session, given), TerminalCapabilities.layer)).pipe(
    Command.withDescription("Try an agent on cases, and compare it with a saved report")
  )

import type { Comparison } from "./Comparison.ts"
import { junit as junitOf } from "./internal/report/junit.ts"
import { page } from "./internal/report/page.ts"
import { text as textOf } from "./internal/report/text.ts"
import type { Report } from "./Report.ts"
import type { Outcome } from "./Thresholds.ts"

/**
 * A report for a terminal: the first failures with their rows and transcripts, and then the figures.
 *
 * ```ts
 * console.log(ReportFormat.text(report))
 * ```
 */
export const text = (
  report: Report,
  options: { readonly comparison?: Comparison | undefined; readonly color?: boolean | undefined } = {}
): string => textOf(report, options.comparison, options.color ?? false)

/** JUnit XML with a test for each trial. An error is an `<error>`, and a trial that was not run is `<skipped>`. */
export const junit = (report: Report): string => junitOf(report)

/**
 * One page with charts and every trial. It has no script and loads nothing.
 *
 * ```ts
 * writeFileSync("report.html", ReportFormat.html(report, { comparison }))
 * ```
 */
export const html = (
  report: Report,
  options: { readonly comparison?: Comparison | undefined; readonly outcome?: Outcome | undefined } = {}
): string => page(report, options.comparison, options.outcome)

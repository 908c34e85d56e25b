import { join } from "node:path"
import * as Effect from "effect/Effect"
import { FileSystem } from "effect/FileSystem"
import type { PlatformError } from "effect/PlatformError"
import { Report } from "effect-spec-agents/evals"
import { type Failure, usageFailure } from "./failure.ts"

export interface ReportFiles {
  readonly json: string
  readonly junit: string
  readonly html: string
}

export const filesIn = (folder: string): ReportFiles => ({
  json: join(folder, "report.json"),
  junit: join(folder, "junit.xml"),
  html: join(folder, "report.html")
})

const causeOf = ({ reason, message }: PlatformError) => (reason.cause instanceof Error ? reason.cause.message : message)

const readText = (path: string, cure: string) =>
  Effect.mapError(
    FileSystem.use((fs) => fs.readFileString(path)),
    (error) =>
      usageFailure(
        error.reason._tag === "NotFound"
          ? `There is no file ${path}. ${cure}`
          : `${path} could not be read: ${causeOf(error)}`
      )
  )

/** A saved report of the suite with this name. `cure` is said if there is no such file. */
export const readReport: (
  path: string,
  suite: string,
  cure: string
) => Effect.Effect<Report.Report, Failure, FileSystem> = Effect.fnUntraced(function* (path, suite, cure) {
  const report = yield* Effect.mapError(Report.fromJson(yield* readText(path, cure)), ({ message }) =>
    usageFailure(`${path} is not the report.json of an eval. ${message.slice(0, 200)}`)
  )
  if (report.suite === suite) return report
  return yield* usageFailure(`${path} is a report of the suite "${report.suite}", and this one is "${suite}".`)
})

const orUnwritable = (path: string) =>
  Effect.mapError((error: PlatformError) => usageFailure(`${path} cannot be written: ${causeOf(error)}`))

/** Finds out now, before any trial is paid for, whether the report can be kept. */
export const prepare = (folder: string): Effect.Effect<void, Failure, FileSystem> =>
  FileSystem.use((fs) =>
    Effect.andThen(fs.makeDirectory(folder, { recursive: true }), fs.access(folder, { writable: true }))
  ).pipe(orUnwritable(folder))

/** A process that is killed meanwhile leaves the earlier file whole. */
export const save = (path: string, text: string): Effect.Effect<void, Failure, FileSystem> => {
  const draft = `${path}.${process.pid}.tmp`
  return FileSystem.use((fs) => Effect.andThen(fs.writeFileString(draft, text), fs.rename(draft, path))).pipe(
    orUnwritable(path),
    Effect.uninterruptible
  )
}

export const saveReport = (path: string, report: Report.Report): Effect.Effect<void, Failure, FileSystem> =>
  save(path, `${JSON.stringify(report, undefined, 2)}\n`)

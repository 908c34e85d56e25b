import * as SchemaIssue from "effect/SchemaIssue"
import type { Issue } from "../../Errors.ts"
import type { Reading } from "./reading.ts"

/** What a schema's own checks found. */
export type Found = ReadonlyArray<Omit<Issue, "code">>

const formatIssues = SchemaIssue.makeFormatterStandardSchemaV1()

export const foundIn = (issue: SchemaIssue.Issue): Found =>
  formatIssues(issue).issues.map(({ path = [], message }) => ({ path: path as Issue["path"], message }))

const startsWith = (path: Issue["path"], start: Issue["path"]) => start.every((key, at) => path[at] === key)

/** The faults of structure that the reading found, and those of the schema's own checks everywhere else. */
export const allIssues = ({ issues, dropped, limits }: Reading, found: Found): ReadonlyArray<Issue> => {
  const all = new Map(issues.map((issue) => [JSON.stringify([issue.path, issue.message]), issue]))
  for (const { path, message: text } of found) {
    if (all.size >= limits.maxIssues) break
    const message = /[.?!]$/.test(text) ? text : `${text}.`
    if (dropped.some((start) => startsWith(path, start))) continue
    all.set(JSON.stringify([path, message]), { path, code: "invalid_value", message })
  }
  return [...all.values()]
}

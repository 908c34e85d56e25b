import * as SchemaIssue from "effect/SchemaIssue"
import type { Issue } from "../../Errors.ts"
import type { Reading } from "./reading.ts"

const formatIssues = SchemaIssue.makeFormatterStandardSchemaV1()
const startsWith = (path: Issue["path"], start: Issue["path"]) => start.every((key, at) => path[at] === key)

/** The faults of structure that the reading found, and those of the schema's own checks everywhere else. */
export const allIssues = (
  { issues, dropped, limits }: Reading,
  found: SchemaIssue.Issue | undefined
): ReadonlyArray<Issue> => {
  const all = new Map(issues.map((issue) => [JSON.stringify([issue.path, issue.message]), issue]))
  for (const { path: keys, message: text } of found ? formatIssues(found).issues : []) {
    if (all.size >= limits.maxIssues) break
    const [path, message] = [(keys ?? []) as Issue["path"], /[.?!]$/.test(text) ? text : `${text}.`]
    if (dropped.some((start) => startsWith(path, start))) continue
    all.set(JSON.stringify([path, message]), { path, code: "invalid_value", message })
  }
  return [...all.values()]
}

import type { Approval, Change, JsonObject } from "../api/wire.ts"
import { inWords } from "../parts/format.ts"
import { Value } from "../parts/values.tsx"
import { differences } from "./difference.ts"

/** A tool without a summary has its name for one. */
export const titleOf = ({ summary, tool }: Pick<Change, "summary" | "tool">): string =>
  summary === tool ? inWords(tool) : summary

const Table = ({ before, after }: Change) => {
  const rows = differences(before ?? {}, after ?? {})
  if (rows.length === 0) return <p className="muted">No field that you can see changes.</p>
  return (
    <table className="difference">
      <thead>
        <tr>
          <th>Field</th>
          <th>Before</th>
          <th>After</th>
        </tr>
      </thead>
      <tbody>
        {rows.map(({ field, before, after }, at) => (
          <tr key={at}>
            <th scope="row">{field.join(" › ")}</th>
            <td className={before === undefined ? "" : "removed"}>
              <Value value={before} />
            </td>
            <td className={after === undefined ? "" : "added"}>
              <Value value={after} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  )
}

const showsRow = ({ before, after }: Change) => before !== null || after !== null

/** Its arguments say which row a step acts on, since the table has only what differs. */
const Step = ({ change, number }: { change: Change; number: number | undefined }) => (
  <section className="stack step">
    <h3>
      {number && `${number}. `}
      {titleOf(change)}
    </h3>
    <Arguments value={change.arguments} />
    {showsRow(change) && <Table {...change} />}
  </section>
)

const Arguments = ({ value }: { value: JsonObject }) => Object.keys(value).length > 0 && <Value value={value} />

/** What is asked for, with what a preview or a plan would do, field by field. */
export const Request = ({ approval: { arguments: args, preview, isPlan, decision } }: { approval: Approval }) => {
  // A preview is of what was asked for, and not of an approver's changes.
  const changes = (!decision?.askedArguments && preview?.changes) || []
  if (isPlan || changes.length > 1) {
    return changes.map((change, at) => (
      <Step key={at} change={change} number={changes.length > 1 ? at + 1 : undefined} />
    ))
  }
  return (
    <>
      <Arguments value={args} />
      {changes[0] && showsRow(changes[0]) && (
        <section>
          <h3 className="label">What will change</h3>
          <Table {...changes[0]} />
        </section>
      )}
    </>
  )
}

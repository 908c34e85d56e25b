import type { Approval, Change, JsonObject } from "../api/wire.ts"
import { inWords } from "../parts/format.ts"
import { Value } from "../parts/values.tsx"
import { differences } from "./difference.ts"
import { byChange, marksOf, type Origin } from "./Origins.tsx"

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

export const Arguments = ({ value, origins = [] }: { value: JsonObject; origins: ReadonlyArray<Origin> | undefined }) =>
  Object.keys(value).length > 0 && <Value value={value} note={marksOf(origins)} />

/** What is asked for and where each value came from, with what a preview or a plan would do, field by field. */
export const Request = ({ approval }: { approval: Approval }) => {
  // These are of what was asked for, and not of an approver's changes.
  const { preview, exposure }: Partial<Approval> = approval.decision?.askedArguments ? {} : approval
  const [changes, origins] = [preview?.changes ?? [], exposure?.origins ?? []]
  if (approval.isPlan || changes.length > 1) {
    const ofChange = byChange(changes, origins)
    // A step's arguments say which row it acts on, since its table has only what differs.
    return changes.map((change, at) => (
      <section key={at} className="stack step">
        <h3>
          {changes.length > 1 && `${at + 1}. `}
          {titleOf(change)}
        </h3>
        <Arguments value={change.arguments} origins={ofChange[at]} />
        {showsRow(change) && <Table {...change} />}
      </section>
    ))
  }
  return (
    <>
      <Arguments value={approval.arguments} origins={origins} />
      {changes[0] && showsRow(changes[0]) && (
        <section>
          <h3 className="label">
            {approval.status && approval.status !== "pending" ? "The change that was asked for" : "What will change"}
          </h3>
          <Table {...changes[0]} />
        </section>
      )}
    </>
  )
}

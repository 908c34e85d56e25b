import type { Change } from "../api/wire.ts"
import { inWords } from "../parts/format.ts"
import { Fold } from "../parts/layout.tsx"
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

/** Without a row the call still acts, so its arguments stand in for the table. */
const showsRow = ({ before, after }: Change) => before !== null || after !== null

/** What a preview or a plan would do, field by field. */
export const Changes = ({ changes }: { changes: ReadonlyArray<Change> }) =>
  changes.length === 1
    ? showsRow(changes[0]!) && (
        <section>
          <h3 className="label">What will change</h3>
          <Table {...changes[0]!} />
        </section>
      )
    : changes.map((change, at) => (
        <section className="stack step" key={at}>
          <h3>
            {at + 1}. {titleOf(change)}
          </h3>
          {showsRow(change) ? (
            <>
              <Table {...change} />
              <Fold className="muted" summary="Details">
                <Value value={change.arguments} />
              </Fold>
            </>
          ) : (
            <Value value={change.arguments} />
          )}
        </section>
      ))

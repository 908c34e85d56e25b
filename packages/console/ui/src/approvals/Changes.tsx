import type { Change } from "../api/wire.ts"
import { Fold } from "../parts/layout.tsx"
import { Value } from "../parts/values.tsx"
import { differences } from "./difference.ts"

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

/** What a preview or a plan would do, field by field. */
export const Changes = ({ changes }: { changes: ReadonlyArray<Change> }) =>
  changes.map((change, at) => (
    <section className="stack" key={at}>
      <h3 className="label">
        {changes.length > 1 ? `Step ${at + 1} of ${changes.length}: ${change.summary}` : "What will change"}
      </h3>
      <Table {...change} />
      {changes.length > 1 && (
        <Fold className="muted" summary="Details">
          <Value value={change.arguments} />
        </Fold>
      )}
    </section>
  ))

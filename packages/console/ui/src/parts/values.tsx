import type { Json } from "../api/wire.ts"
import { inWords, isList, isObject } from "./format.ts"

/** JSON for people who do not read JSON. */
export const Value = ({ value }: { value: Json | undefined }) => {
  if (value === undefined || value === null || (typeof value === "object" && Object.keys(value).length === 0)) {
    return <span className="muted">None</span>
  }
  if (isList(value)) {
    return (
      <ul className="values">
        {value.map((item, at) => (
          <li key={at}>
            <Value value={item} />
          </li>
        ))}
      </ul>
    )
  }
  if (!isObject(value)) return <bdi className="text">{typeof value === "boolean" ? (value ? "Yes" : "No") : value}</bdi>
  return (
    <dl className="facts">
      {Object.entries(value).map(([name, item]) => (
        <div key={name}>
          <dt>{inWords(name)}</dt>
          <dd>
            <Value value={item} />
          </dd>
        </div>
      ))}
    </dl>
  )
}

/** JSON as it is. The lines that `other` has not, or has otherwise, are marked. */
export const Code = ({ value, other }: { value: Json; other?: Json | undefined }) => (
  <pre className="code" tabIndex={0}>
    {other === undefined ? JSON.stringify(value, null, 2) : <Marked value={value} other={other} indent="" />}
  </pre>
)

const Marked = ({ value, other, indent }: { value: Json; other: Json | undefined; indent: string }) => {
  const text = JSON.stringify(value, null, 2).replaceAll("\n", `\n${indent}`)
  if (JSON.stringify(value) === JSON.stringify(other)) return text
  if (!(isObject(value) && isObject(other)) && !(isList(value) && isList(other))) return <mark>{text}</mark>
  const others = new Map(Object.entries(other))
  return (
    <>
      {text[0]}
      {Object.entries(value).map(([key, item], at) => (
        <span key={key}>
          {`${at > 0 ? "," : ""}\n${indent}  ${isList(value) ? "" : `${JSON.stringify(key)}: `}`}
          <Marked value={item} other={others.get(key)} indent={`${indent}  `} />
        </span>
      ))}
      {`\n${indent}${text.at(-1)}`}
    </>
  )
}

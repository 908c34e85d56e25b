import type { ReactNode } from "react"
import type { Json } from "../api/wire.ts"
import { inWords, isList, isObject } from "./format.ts"

interface ValueProps {
  readonly value: Json | undefined
  /** What to say under the single value at a path. */
  readonly note?: ((path: ReadonlyArray<string>) => ReactNode) | undefined
}

/** JSON for people who do not read JSON. */
export const Value = ({ value, note }: ValueProps) => {
  const inner = (key: string | number, item: Json) => (
    <Value value={item} note={note && ((path) => note([String(key), ...path]))} />
  )
  if (value === undefined || value === null || (typeof value === "object" && Object.keys(value).length === 0)) {
    return <span className="muted">None</span>
  }
  if (isList(value)) {
    return (
      <ul className="values">
        {value.map((item, at) => (
          <li key={at}>{inner(at, item)}</li>
        ))}
      </ul>
    )
  }
  if (!isObject(value)) {
    return (
      <>
        <bdi className="text">{typeof value === "boolean" ? (value ? "Yes" : "No") : value}</bdi>
        {note?.([])}
      </>
    )
  }
  return (
    <dl className="facts">
      {Object.entries(value).map(([name, item]) => (
        <div key={name}>
          <dt>{inWords(name)}</dt>
          <dd>{inner(name, item)}</dd>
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

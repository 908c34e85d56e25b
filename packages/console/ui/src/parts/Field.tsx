import { type ReactNode, useId } from "react"

interface Control {
  readonly id: string
  readonly "aria-invalid"?: boolean
  readonly "aria-describedby"?: string
}

/** A labelled control, with the server's objection to its value. */
export const Field = (props: {
  label: string
  issue?: string | undefined
  children: (control: Control) => ReactNode
}) => {
  const id = useId()
  return (
    <div className="field">
      <label htmlFor={id}>{props.label}</label>
      {props.children({ id, ...(props.issue && { "aria-invalid": true, "aria-describedby": `${id}-issue` }) })}
      {props.issue && (
        <small id={`${id}-issue`} className="objection">
          {props.issue}
        </small>
      )}
    </div>
  )
}

/** The options of a `select`, from each value's words. */
export const Options = ({ words }: { words: Readonly<Record<string, string>> }) =>
  Object.entries(words).map(([value, text]) => (
    <option key={value} value={value}>
      {text}
    </option>
  ))

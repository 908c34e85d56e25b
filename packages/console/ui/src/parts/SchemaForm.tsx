import { Plus, X } from "lucide-react"
import { type ComponentProps, useId, useState } from "react"
import type { ApiError } from "../api/http.ts"
import type { Json, JsonObject } from "../api/wire.ts"
import { handsFocusOn } from "./focus.ts"
import { inWords, isList, isObject } from "./format.ts"
import { blankOf, emptiesOf, type FormSchema, hasFields, isNullable, withoutNull } from "./formSchema.ts"

type Issues = ApiError["issues"]

interface Props {
  readonly schema: FormSchema
  readonly value: Json | undefined
  /** With the objections that still stand after the change. */
  readonly set: (value: Json | undefined, issues?: Issues) => void
  /** The server's objections, by path from this value. */
  readonly issues: Issues
}

interface FieldProps extends Props {
  readonly label: string
  readonly isRequired: boolean
  /** What it may send when it is empty, the default first. */
  readonly empties: ReadonlyArray<Json | undefined>
}

const isAt = (key: string | number) => (issue: Issues[number]) => String(issue.path[0]) === String(key)

export const issuesUnder = (issues: Issues, key: string | number): Issues =>
  issues.filter(isAt(key)).map((issue) => ({ ...issue, path: issue.path.slice(1) }))

const replaceUnder = (issues: Issues, key: string | number, inner: Issues = []): Issues => [
  ...issues.filter((issue) => !isAt(key)(issue)),
  ...inner.map((issue) => ({ ...issue, path: [key, ...issue.path] }))
]

/** The objections once a list's item is gone: its own go with it, and those after it move up with their items. */
const withoutItem = (issues: Issues, at: number): Issues =>
  replaceUnder(issues, at).map((issue) =>
    Number(issue.path[0]) > at ? { ...issue, path: issue.path.with(0, Number(issue.path[0]) - 1) } : issue
  )

/** A field for each property of an object's schema. The server does the checking, and an objection goes when its field changes. */
export const SchemaForm = (
  props: Omit<Props, "set"> & { set: (value: Json) => void; fixed?: ReadonlyArray<string> }
) => {
  const { schema, fixed = [] } = props
  const given = JSON.stringify(props.issues)
  const [standing, setStanding] = useState({ given, issues: props.issues })
  if (standing.given !== given) setStanding({ given, issues: props.issues })
  const names = Object.keys(schema.properties ?? {}).filter((name) => !fixed.includes(name))
  const unplaced = standing.issues.filter(({ path }) => !names.includes(String(path[0])))
  const set: Props["set"] = (value, issues = []) => {
    setStanding({ given, issues: issues.filter((issue) => !unplaced.includes(issue)) })
    props.set(value ?? {})
  }
  return (
    <>
      <Fields schema={schema} value={props.value} set={set} issues={standing.issues} fixed={fixed} />
      {unplaced.length > 0 && <small className="objection">{unplaced.map(({ message }) => message).join(" ")}</small>}
    </>
  )
}

const Fields = ({ schema, value, set, issues, fixed = [] }: Props & { fixed?: ReadonlyArray<string> }) => {
  const object = isObject(value) ? value : {}
  const change =
    (name: string): Props["set"] =>
    (item, inner) => {
      const entries = Object.entries({ ...object, [name]: item }).filter(([, it]) => it !== undefined)
      set(Object.fromEntries(entries) as JsonObject, replaceUnder(issues, name, inner))
    }
  return (
    <div className="fields">
      {Object.entries(schema.properties ?? {})
        .filter(([name]) => !fixed.includes(name))
        .map(([name, field]) => {
          const isRequired = schema.required?.includes(name) ?? false
          return (
            <Field
              key={name}
              label={inWords(name)}
              isRequired={isRequired && !isNullable(field)}
              empties={emptiesOf(field, isRequired)}
              schema={withoutNull(field)}
              value={object[name]}
              set={change(name)}
              issues={issuesUnder(issues, name)}
            />
          )
        })}
    </div>
  )
}

const nameOfEmpty = (empty: Json | undefined) => {
  if (empty === undefined) return "Leave out"
  return empty === null ? "Clear it" : empty === "" ? "Send empty text" : "Send an empty list"
}

/** An empty field says nothing of whether what is stored should stay or go, so the person does. */
const WhenEmpty = ({ empties, value, set, labelId }: FieldProps & { labelId: string }) => {
  const chosen = empties.findIndex((empty) => JSON.stringify(empty) === JSON.stringify(value))
  if (empties.length < 2 || chosen < 0) return null
  return (
    <select
      className="when-empty"
      aria-label="When empty"
      aria-describedby={labelId}
      value={chosen}
      onChange={({ target }) => set(empties[Number(target.value)])}
    >
      {empties.map((empty, at) => (
        <option key={at} value={at}>
          {nameOfEmpty(empty)}
        </option>
      ))}
    </select>
  )
}

const Field = (props: FieldProps) => {
  const { schema, label, isRequired, issues, empties } = props
  const id = useId()
  const isArray = schema.type === "array" && !schema.prefixItems
  const isGroup = isArray || hasFields(schema)
  // What is inside says `undefined` once it is empty.
  const set: Props["set"] = (value, issues) => props.set(value === undefined ? empties[0] : value, issues)
  const objection = issues
    .filter(({ path }) => !isGroup || path.length === 0)
    .map(({ message }) => message)
    .join(" ")
  const optional = !isRequired && <span className="muted"> (optional)</span>
  const note = (objection || schema.description) && (
    <small id={`${id}-note`} className={objection ? "objection" : "muted"}>
      {objection || schema.description}
    </small>
  )
  const whenEmpty = <WhenEmpty {...props} labelId={`${id}-label`} />
  if (isGroup) {
    const setInside: Props["set"] = (value, issues) =>
      set(
        Object.keys(value ?? {}).length > 0 ? value : undefined,
        issues?.filter(({ path }) => path.length > 0)
      )
    return (
      <fieldset tabIndex={-1}>
        <legend id={`${id}-label`}>
          {label}
          {optional}
        </legend>
        {note}
        {isArray ? <Items {...props} set={setInside} /> : <Fields {...props} set={setInside} />}
        {whenEmpty}
      </fieldset>
    )
  }
  return (
    <div className="field">
      <label id={`${id}-label`} htmlFor={id}>
        {label}
        {optional}
      </label>
      <Control
        {...props}
        set={set}
        shared={{ id, "aria-invalid": objection !== "", ...(note && { "aria-describedby": `${id}-note` }) }}
      />
      {whenEmpty}
      {note}
    </div>
  )
}

const Items = ({ schema, value, set, issues, label }: FieldProps) => {
  const [items, item] = [isList(value) ? value : [], withoutNull(schema.items || {})]
  const blank = blankOf(item) ?? null
  // Fields keep what is being typed, so they start afresh when the items move up.
  const [removals, setRemovals] = useState(0)
  const remove = (at: number) => {
    setRemovals(removals + 1)
    set(items.toSpliced(at, 1), withoutItem(issues, at))
  }
  return (
    <>
      {items.map((each, at) => (
        <div className="item" key={`${removals}.${at}`} ref={handsFocusOn}>
          <Field
            label={`${label} ${at + 1}`}
            isRequired
            empties={[blank]}
            schema={item}
            value={each}
            set={(next = blank, inner) => set(items.with(at, next), replaceUnder(issues, at, inner))}
            issues={issuesUnder(issues, at)}
          />
          <button
            type="button"
            className="quiet icon"
            aria-label={`Remove ${label} ${at + 1}`}
            onClick={() => remove(at)}
          >
            <X />
          </button>
        </div>
      ))}
      <button type="button" aria-label={`Add to ${label}`} onClick={() => set([...items, blank], issues)}>
        <Plus /> Add
      </button>
    </>
  )
}

type Shared = Pick<ComponentProps<"input">, "id" | "aria-invalid" | "aria-describedby">

const Control = ({ schema, value, set, shared }: FieldProps & { shared: Shared }) => {
  const options = schema.enum ?? (schema.type === "boolean" ? [true, false] : undefined)
  const placeholder = schema.default === undefined ? undefined : String(schema.default)
  if (options) {
    return (
      <select
        {...shared}
        value={options.indexOf(value ?? null)}
        onChange={({ target }) => set(options[Number(target.value)])}
      >
        <option value={-1}>Choose…</option>
        {options.map((option, at) => (
          <option key={at} value={at}>
            {typeof option === "boolean" ? (option ? "Yes" : "No") : String(option)}
          </option>
        ))}
      </select>
    )
  }
  const text = value === undefined || value === null ? "" : String(value)
  if (schema.type === "number" || schema.type === "integer") {
    return (
      <input
        {...shared}
        type="number"
        step="any"
        placeholder={placeholder}
        defaultValue={text}
        // The wheel would count the number up or down while it has the focus.
        onWheel={({ currentTarget }) => currentTarget.blur()}
        onChange={({ target }) => set(target.value === "" ? undefined : target.valueAsNumber)}
      />
    )
  }
  if (schema.type === "string" && schema.format === "date") {
    return <input {...shared} type="date" value={text} onChange={({ target }) => set(target.value || undefined)} />
  }
  if (schema.type === "string") {
    return (
      <textarea
        {...shared}
        rows={1}
        value={text}
        placeholder={placeholder ?? (schema.format === "date-time" ? "2030-01-31T09:00:00Z" : undefined)}
        onKeyDown={(event) => {
          if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return
          event.preventDefault()
          event.currentTarget.form?.requestSubmit()
        }}
        onChange={({ target }) => set(target.value || undefined)}
      />
    )
  }
  return (
    <textarea
      {...shared}
      className="mono"
      rows={2}
      placeholder="JSON"
      defaultValue={value === undefined || value === null ? "" : JSON.stringify(value)}
      onChange={({ target }) => {
        target.setCustomValidity("")
        try {
          set(target.value.trim() === "" ? undefined : JSON.parse(target.value))
        } catch {
          target.setCustomValidity('Write JSON here, with text in "quotes".')
        }
      }}
    />
  )
}

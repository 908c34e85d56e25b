import { Plus, X } from "lucide-react"
import { type ComponentProps, useId, useState } from "react"
import type { ApiError } from "../api/http.ts"
import type { Json, JsonObject } from "../api/wire.ts"
import { inWords, isList, isObject } from "./format.ts"
import { blankOf, type FormSchema, hasFields, isNullable, withoutNull } from "./formSchema.ts"

interface Props {
  readonly schema: FormSchema
  readonly value: Json | undefined
  readonly set: (value: Json | undefined) => void
  /** The server's objections, by path from this value. */
  readonly issues: ApiError["issues"]
}

type FieldProps = Props & { readonly label: string; readonly isRequired: boolean }

export const issuesUnder = (issues: Props["issues"], key: string | number): Props["issues"] =>
  issues.flatMap((issue) => (String(issue.path[0]) === String(key) ? [{ ...issue, path: issue.path.slice(1) }] : []))

/** A field for each property of an object's schema. The server does the checking. */
export const SchemaForm = ({ schema, value, set, issues, fixed = [] }: Props & { fixed?: ReadonlyArray<string> }) => {
  const object = isObject(value) ? value : {}
  const change = (name: string, item: Json | undefined) =>
    set(
      Object.fromEntries(Object.entries({ ...object, [name]: item }).filter(([, it]) => it !== undefined)) as JsonObject
    )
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
              schema={withoutNull(field)}
              value={object[name]}
              set={(item) => change(name, item ?? (isRequired ? blankOf(field) : undefined))}
              issues={issuesUnder(issues, name)}
            />
          )
        })}
    </div>
  )
}

const Field = (props: FieldProps) => {
  const { schema, label, isRequired, issues, set } = props
  const id = useId()
  const isArray = schema.type === "array" && !schema.prefixItems
  const isGroup = isArray || hasFields(schema)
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
  if (isGroup) {
    return (
      <fieldset>
        <legend>
          {label}
          {optional}
        </legend>
        {note}
        {isArray ? (
          <Items {...props} />
        ) : (
          <SchemaForm {...props} set={(it) => set(Object.keys(it ?? {}).length > 0 ? it : undefined)} />
        )}
      </fieldset>
    )
  }
  return (
    <div className="field">
      <label htmlFor={id}>
        {label}
        {optional}
      </label>
      <Control
        {...props}
        shared={{ id, "aria-invalid": objection !== "", ...(note && { "aria-describedby": `${id}-note` }) }}
      />
      {note}
    </div>
  )
}

const Items = ({ schema, value, set, issues, label }: FieldProps) => {
  const [items, item] = [isList(value) ? value : [], withoutNull(schema.items || {})]
  // Fields keep what is being typed, so they start afresh when the items move up.
  const [removals, setRemovals] = useState(0)
  const remove = (at: number) => {
    setRemovals(removals + 1)
    set(items.length > 1 ? items.toSpliced(at, 1) : undefined)
  }
  return (
    <>
      {items.map((each, at) => (
        <div className="item" key={`${removals}.${at}`}>
          <Field
            label={`${label} ${at + 1}`}
            isRequired
            schema={item}
            value={each}
            set={(next) => set(items.with(at, next ?? blankOf(item) ?? null))}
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
      <button type="button" aria-label={`Add to ${label}`} onClick={() => set([...items, blankOf(item) ?? null])}>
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
      defaultValue={value === undefined ? "" : JSON.stringify(value)}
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

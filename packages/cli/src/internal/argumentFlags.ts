import * as Flag from "effect/cli/Flag"
import type { JsonSchema } from "effect/JsonSchema"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { propertiesOf, typeName } from "./outline.ts"

const reserved = new Set("app json as token idempotency-key help h version v completions log-level".split(" "))

const readJsonArray = Schema.decodeOption(Schema.fromJsonString(Schema.Array(Schema.Unknown)))

// Values stay text: dispatch reads "5" as a number, and JSON text as an object, wherever the schema leaves one reading.
const flagFor = (name: string, schema: JsonSchema): Flag.Flag<unknown> => {
  const type = typeName(schema)
  if (type === "boolean")
    return Flag.Boolean(name).pipe(Flag.withoutNegation, Flag.optional, Flag.map(Option.getOrUndefined))
  const text = Flag.withMetavar(Flag.String(name), type)
  if (!/^array(\|null)?$/.test(type)) return text.pipe(Flag.optional, Flag.map(Option.getOrUndefined))
  return Flag.map(Flag.atLeast(text, 0), (items) =>
    items.length > 1 || (items.length === 1 && Option.isNone(readJsonArray(items[0]!))) ? items : items[0]
  )
}

/** A flag for each argument, by the argument's name. One that is not given is `undefined`. */
export const argumentFlags = (inputSchema: JsonSchema): Record<string, Flag.Flag<unknown>> => {
  const properties = propertiesOf(inputSchema).filter(({ name }) => /^\p{L}[\p{L}\d_.-]*$/u.test(name))
  const taken = new Set([...reserved, ...properties.map(({ name }) => name)])
  const claim = (name: string) => !taken.has(name) && Boolean(taken.add(name))
  return Object.fromEntries(
    properties.flatMap(({ name, schema, required }) => {
      if (reserved.has(name) && !claim(`arg-${name}`)) return []
      const description = [required && "Required.", schema.description].filter(Boolean).join(" ")
      const flag = Flag.withDescription(flagFor(reserved.has(name) ? `arg-${name}` : name, schema), description)
      const dashed = name.replaceAll("_", "-")
      return [[name, claim(dashed) ? Flag.withAlias(flag, dashed) : flag]]
    })
  )
}

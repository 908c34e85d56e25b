import type { Json, JsonObject } from "../api/wire.ts"
import { isList, isObject } from "./format.ts"

/** The part of JSON Schema that a form is made from. */
export interface FormSchema {
  readonly type?: string
  readonly description?: string
  readonly format?: string
  readonly enum?: ReadonlyArray<Json>
  readonly anyOf?: ReadonlyArray<FormSchema>
  readonly properties?: Readonly<Record<string, FormSchema>>
  readonly required?: ReadonlyArray<string>
  readonly additionalProperties?: FormSchema | boolean
  readonly items?: FormSchema | false
  readonly prefixItems?: unknown
  readonly default?: Json
  readonly minLength?: number
  readonly minItems?: number
  readonly minimum?: number
  readonly maximum?: number
}

/** A schema without its `null`, which a form shows as an empty field. */
export const withoutNull = (schema: FormSchema): FormSchema => {
  const [only, another] = schema.anyOf?.filter(({ type }) => type !== "null") ?? []
  return only && !another ? { ...schema, ...only } : schema
}

export const isNullable = ({ anyOf }: FormSchema): boolean => anyOf?.some(({ type }) => type === "null") ?? false

export const hasFields = ({ type, properties, additionalProperties }: FormSchema): boolean =>
  type === "object" && properties !== undefined && !(additionalProperties && Object.keys(properties).length === 0)

/** What a required field holds before anyone types. */
export const blankOf = (schema: FormSchema): Json | undefined => {
  if (isNullable(schema)) return null
  if (schema.enum?.length === 1) return schema.enum[0]
  if (schema.type === "array") return []
  if (schema.type !== "object") return undefined
  const blanks = (schema.required ?? []).map((name) => [name, blankOf(schema.properties?.[name] ?? {})] as const)
  return Object.fromEntries(blanks.filter(([, value]) => value !== undefined)) as JsonObject
}

/** What an emptied field may send, the default first. `undefined` leaves it out. */
export const emptiesOf = (schema: FormSchema, isRequired: boolean): ReadonlyArray<Json | undefined> => {
  const { type, enum: options, format, minLength, minItems, prefixItems } = withoutNull(schema)
  const cleared = [
    ...(isNullable(schema) ? [null] : []),
    ...(type === "string" && !options && !format && !minLength ? [""] : []),
    ...(type === "array" && !prefixItems && !minItems ? [[]] : [])
  ]
  if (!isRequired) return [undefined, ...cleared]
  return cleared.length > 0 ? cleared : [blankOf(schema)]
}

/** For a tool whose schema the catalog does not have. */
export const schemaLike = (value: Json | undefined): FormSchema => {
  if (isList(value)) return { type: "array", items: schemaLike(value[0]) }
  if (!isObject(value)) return value === null || value === undefined ? {} : { type: typeof value }
  return {
    type: "object",
    properties: Object.fromEntries(Object.entries(value).map(([name, item]) => [name, schemaLike(item)]))
  }
}

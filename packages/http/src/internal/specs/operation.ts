import * as Arr from "effect/Array"
import type { JsonSchema } from "effect/JsonSchema"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type { Mount, Route } from "effect-spec-agents"
import { frontEndKeys, routeParameters } from "#kernel"
import { refusalOf } from "./declaredErrors.ts"

// What OpenAPI says of a spec.

/** One way to reach a spec. */
export interface Door extends Route {
  /** Its OpenAPI `operationId`. */
  readonly id: string
  readonly offer: Mount.Offer
}

/** Whether its arguments are described as a body. Proxies may drop that of a `DELETE`. */
export const hasBody = ({ method }: Door): boolean => method !== "GET" && method !== "DELETE"

interface Refused {
  readonly status: number
  readonly code: string
  readonly reason: string
}

const always: ReadonlyArray<Refused> = [
  { status: 400, code: "invalid_arguments", reason: "The arguments are wrong." },
  { status: 401, code: "unauthenticated", reason: "The credentials are missing or bad." },
  { status: 403, code: "not_permitted", reason: "The caller may not do this." },
  { status: 404, code: "not_found", reason: "There is no such thing." },
  { status: 409, code: "conflict", reason: "It conflicts with the current state." },
  { status: 500, code: "internal", reason: "Something went wrong." }
]
const ofBody: ReadonlyArray<Refused> = [
  { status: 413, code: "too_large", reason: "The body is too large." },
  { status: 415, code: "unsupported_media_type", reason: "A browser's request was not marked as JSON." }
]
const ofApproval: Refused = { status: 403, code: "approval_required", reason: "Someone must approve the call first." }

export const refusalsOf = ({ method, offer }: Door): ReadonlyArray<Refused> => {
  const { errors, preconditions, approval } = offer.spec.definition
  return [
    ...errors.map(refusalOf).map(({ status, error }) => ({ status, code: error.code, reason: error.message })),
    ...preconditions,
    ...(approval === undefined ? [] : [ofApproval]),
    ...always,
    ...(method === "GET" ? [] : ofBody)
  ]
}

const issue = {
  type: "object",
  properties: {
    path: { type: "array", items: { type: ["string", "integer"] } },
    code: { type: "string" },
    message: { type: "string" }
  },
  required: ["path", "code", "message"]
}

const asJson = (schema: JsonSchema) => ({ "application/json": { schema } })

const refusalResponse = (refusals: ReadonlyArray<Refused>) => {
  const codes = Arr.dedupe(refusals.map(({ code }) => code))
  const properties = {
    code: { type: "string", enum: codes },
    message: { type: "string" },
    issues: { type: "array", items: issue },
    ...(codes.includes(ofApproval.code) && { approvalId: { type: "string" } })
  }
  const error = { type: "object", properties, required: ["code", "message"] }
  return {
    description: refusals.map(({ code, reason }) => `${code}: ${reason}`).join("\n\n"),
    content: asJson({ type: "object", properties: { error }, required: ["error"] })
  }
}

const pointAt = (prefix: string, value: unknown): unknown =>
  Array.isArray(value)
    ? value.map((item) => pointAt(prefix, item))
    : Predicate.isObject(value)
      ? Record.map(value as Record<string, unknown>, (item, key) =>
          key === "$ref" && typeof item === "string"
            ? item.replace("#/$defs/", `#/components/schemas/${prefix}`)
            : pointAt(prefix, item)
        )
      : value

/** A schema's `$defs` become components, since in OpenAPI `#` is the whole document. */
const split = (prefix: string, whole: JsonSchema) => {
  const { $defs = {}, ...schema } = (whole.$defs ? pointAt(prefix, whole) : whole) as JsonSchema
  return { schema, components: Record.mapKeys($defs as Record<string, JsonSchema>, (name) => prefix + name) }
}

const inputOf = ({ name, inputSchema }: Mount.Offer) => split(`${name}.input.`, inputSchema)
const outputOf = ({ name, outputSchema }: Mount.Offer) => split(`${name}.output.`, outputSchema)

/** The recursive schemas that a spec's operations refer to. */
export const componentsOf = (offer: Mount.Offer): Record<string, JsonSchema> => ({
  ...inputOf(offer).components,
  ...outputOf(offer).components
})

const isScalar = ({ type, anyOf, $ref }: JsonSchema): boolean =>
  Array.isArray(anyOf) ? anyOf.every(isScalar) : !$ref && type !== "object" && type !== "array"

// OpenAPI has no style for nested values, so those are sent as JSON text.
const queryForm = (schema: JsonSchema) =>
  isScalar(schema) || (schema.type === "array" && isScalar(schema.items as JsonSchema))
    ? { schema }
    : { content: asJson(schema) }

const idempotencyKey = {
  name: "Idempotency-Key",
  in: "header",
  required: false,
  description: "A repeat with the same key gets the first answer again.",
  schema: { type: "string" }
}

/** The OpenAPI operation. */
export const describe = (door: Door): Record<string, unknown> => {
  const { kind, description, summary, tags, unrestricted } = door.offer.spec.definition
  const { required = [], ...input } = inputOf(door.offer).schema as JsonSchema & { required?: Array<string> }
  const [inPath, all] = [routeParameters(door), input.properties as Record<string, JsonSchema>]
  const properties = Record.filter(all, (_, name) => !inPath.includes(name))
  const needed = required.filter((name) => !inPath.includes(name))
  const inQuery = hasBody(door) ? [] : Object.entries(properties)
  const body = { ...input, properties, ...(needed.length > 0 && { required: needed }) }
  return {
    operationId: door.id,
    description,
    ...(summary && { summary }),
    ...(tags.length > 0 && { tags }),
    ...frontEndKeys(door.offer.spec.definition),
    security: unrestricted ? [{}, { bearer: [] }] : [{ bearer: [] }],
    parameters: [
      ...inPath.map((name) => ({ name, in: "path", required: true, schema: all[name] ?? { type: "string" } })),
      ...inQuery.map(([name, schema]) => ({
        name,
        in: "query",
        required: needed.includes(name),
        ...queryForm(schema)
      })),
      ...(kind === "service" ? [idempotencyKey] : [])
    ],
    ...(hasBody(door) && { requestBody: { required: needed.length > 0, content: asJson(body) } }),
    responses: {
      200: { description: "The output.", content: asJson(outputOf(door.offer).schema) },
      ...Record.map(
        Arr.groupBy(refusalsOf(door), ({ status }) => String(status)),
        refusalResponse
      )
    }
  }
}

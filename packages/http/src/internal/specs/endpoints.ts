import * as HttpApiEndpoint from "effect/http-api/HttpApiEndpoint"
import * as HttpApiSchema from "effect/http-api/HttpApiSchema"
import * as OpenApi from "effect/http-api/OpenApi"
import * as Schema from "effect/Schema"
import { type Mount, Refusal } from "effect-spec-agents"
import { routeParameters } from "#kernel"
import { describe, type Door, hasBody, refusalsOf } from "./operation.ts"

/** `POST /specs/name`, a selector's `GET`, and the spec's own route. No name has a dot, so the ids are distinct. */
export const doorsOf = (offer: Mount.Offer): ReadonlyArray<Door> => {
  const { name, kind, route } = offer.spec.definition
  const path = `/specs/${name}` as const
  return [
    { id: name, method: "POST", path, offer },
    ...(kind === "service" ? [] : [{ id: `${name}.get`, method: "GET", path, offer } as const]),
    ...(route ? [{ ...route, id: `${name}.route`, offer }] : [])
  ]
}

/** Its own schemas say only that JSON passes: dispatch reads the arguments, and the kernel's JSON Schema describes them. */
export const endpointOf = (door: Door): HttpApiEndpoint.Top => {
  const statuses = new Set(refusalsOf(door).map(({ status }) => status))
  const parameters = routeParameters(door)
  return HttpApiEndpoint.make(door.method as "POST")(door.id, door.path as "/", {
    ...(parameters.length > 0 && { params: Object.fromEntries(parameters.map((name) => [name, Schema.String])) }),
    ...(hasBody(door) && { payload: Schema.JsonObject }),
    success: Schema.JsonObject,
    error: [...statuses].map((status) => Refusal.Body.pipe(HttpApiSchema.status(status)))
  }).annotate(OpenApi.Override, describe(door)) as never
}

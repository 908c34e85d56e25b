import type { JsonSchema } from "effect/JsonSchema"
import { DeclarationError } from "./Errors.ts"

/** A spec's own place in a REST API. Each `:name` segment of the path is one of its arguments. */
export interface Route {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE"
  readonly path: `/${string}`
}

interface Routed {
  readonly name: string
  readonly kind: string
  readonly route: Route | undefined
}

/** The arguments that a route takes from its path. */
export const routeParameters = ({ path }: Route): ReadonlyArray<string> =>
  path.split("/").flatMap((segment) => (segment.startsWith(":") ? [segment.slice(1)] : []))

const isContainer = ({ type, anyOf, $ref }: JsonSchema): boolean =>
  type === "object" || type === "array" || $ref !== undefined || (Array.isArray(anyOf) && anyOf.some(isContainer))

function* problems(kind: string, route: Route, input: JsonSchema): Generator<string> {
  const { method, path } = route
  if (typeof path !== "string") yield 'a route is an object, such as { method: "GET", path: "/orders/:id" }.'
  const [family, methods] =
    kind === "service" ? [kind, ["POST", "PUT", "PATCH", "DELETE"]] : ["selector", ["GET", "POST"]]
  if (!methods.includes(method)) yield `a ${family}'s route cannot be ${method}; use one of ${methods.join(", ")}.`
  if (!/^(\/(:\w+|(?!\.+(\/|$))[\w.~-]+))+$/.test(path)) {
    yield `the path "${path}" is malformed; write it as "/orders/:id", each segment a word or a :parameter.`
  }
  if (/^\/(specs(\/|$)|docs$|openapi\.json$)/i.test(path)) yield `the path "${path}" is the API's own; choose another.`

  const properties = input.properties as Readonly<Record<string, JsonSchema>>
  const parameters = routeParameters(route)
  for (const [at, name] of parameters.entries()) {
    if (parameters.indexOf(name) !== at) yield `the path has :${name} twice; keep one.`
    if (!Object.hasOwn(properties, name)) {
      yield `the path has :${name}, which is no argument that a caller gives; add it to reads, or rename it.`
    } else if (isContainer(properties[name]!)) yield `:${name} is an array or an object; take it out of the path.`
  }
}

/** Throws the first mistake in a spec's route. */
export const checkRoute = ({ name, kind, route }: Routed, input: JsonSchema): void => {
  for (const problem of route ? problems(kind, route, input) : []) throw new DeclarationError(name, problem)
}

/** Throws if two routes would answer one request, or spell one path in two ways, which OpenAPI forbids. */
export const checkClashes = (specs: ReadonlyArray<Routed>): void => {
  const byOutline = new Map<string, Array<Route & { readonly name: string }>>()
  for (const { name, route } of specs) {
    if (!route) continue
    const outline = route.path.replace(/:\w+/g, ":").toLowerCase()
    const others = byOutline.get(outline) ?? []
    const other = others.find(({ method, path }) => method === route.method || path !== route.path)
    if (other) {
      const cure = other.method === route.method ? "change one" : "spell both paths alike"
      throw new DeclarationError(
        name,
        `${route.method} ${route.path} clashes with ${other.method} ${other.path} of ${other.name}; ${cure}.`
      )
    }
    byOutline.set(outline, [...others, { ...route, name }])
  }
}

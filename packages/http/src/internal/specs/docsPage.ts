import * as HttpServerResponse from "effect/http/HttpServerResponse"
import type { OpenAPISpec, OpenAPISpecOperation } from "effect/http-api/OpenApi"
import type { JsonSchema } from "effect/JsonSchema"

class Html {
  readonly text: string

  constructor(text: string) {
    this.text = text
  }
}

type Part = Html | string | undefined | false | ReadonlyArray<Part>

const write = (part: Part): string =>
  part instanceof Html
    ? part.text
    : typeof part === "string"
      ? part.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)
      : (part || []).map(write).join("")

/** Markup in which every string that is put in stays text. */
const markup = (literals: TemplateStringsArray, ...parts: ReadonlyArray<Part>) =>
  new Html(String.raw({ raw: literals }, ...parts.map(write)))

const style = markup`
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 60rem; margin: auto; padding: 1rem; overflow-wrap: anywhere }
section { border-top: 1px solid #8886; margin-top: 2rem }
h2, code { font-family: ui-monospace, monospace }
h2 { font-size: 1.15rem } h3 { font-size: 1rem; margin-bottom: 0.25rem }
p, dd, li > span { white-space: pre-line } dt { font-weight: bold } small { opacity: 0.75 }
ul { margin: 0; padding-left: 1.25rem }`

type Schemas = ReadonlyArray<JsonSchema>

const inside = ({ anyOf, prefixItems = [], items, additionalProperties }: JsonSchema): Schemas =>
  ((anyOf as Schemas) ?? [...(prefixItems as Schemas), items, additionalProperties]).filter(Boolean)

const typeName = (schema: JsonSchema): string => {
  if (schema.$ref) return String(schema.$ref).split("/").at(-1)!
  if (Array.isArray(schema.enum)) return schema.enum.map((member) => JSON.stringify(member)).join(" | ")
  const inner = inside(schema).map(typeName)
  if (schema.anyOf) return inner.join(" | ")
  return inner.length > 0 ? `${String(schema.type)} of (${inner.join(", ")})` : String(schema.type ?? "any")
}

const structural = /^(type|enum|anyOf|items|prefixItems|properties|additionalProperties|required|description|\$ref)$/

const field = (name: string, schema: JsonSchema, ...notes: ReadonlyArray<string | false>): Html => {
  const rules = Object.entries(schema).flatMap(([key, value]) =>
    structural.test(key) ? [] : [`${key}: ${JSON.stringify(value)}`]
  )
  const about = [typeName(schema), ...notes, ...rules].filter(Boolean).join(" · ")
  return markup`<li><code>${name}</code> <small>${about}</small> <span>${schema.description as string}</span>${fields(schema)}</li>`
}

const fields = (schema: JsonSchema): Part => {
  const required = (schema.required ?? []) as ReadonlyArray<string>
  const named = Object.entries((schema.properties ?? {}) as Record<string, JsonSchema>)
  const list = named.map(([name, inner]) => field(name, inner, required.includes(name) && "required"))
  return [list.length > 0 && markup`<ul>${list}</ul>`, inside(schema).map(fields)]
}

const schemaIn = (holder: object | undefined) => {
  const { schema, content } = (holder ?? {}) as {
    schema?: JsonSchema
    content?: Record<string, { schema: JsonSchema }>
  }
  return schema ?? content?.["application/json"]?.schema ?? {}
}

const section = (title: string, operation: OpenAPISpecOperation) => {
  const { operationId, summary, description, security, parameters, requestBody, responses } = operation
  const isOpen = security.some((requirement) => Object.keys(requirement).length === 0)
  const given = parameters.map((it) =>
    field(it.name, { description: it.description, ...schemaIn(it) }, `in the ${it.in}`, it.required && "required")
  )
  const refusals = Object.entries(responses).flatMap(([status, { description }]) =>
    status === "200" ? [] : [markup`<dt>${status}</dt><dd>${description.replaceAll("\n\n", "\n")}</dd>`]
  )
  return markup`<section id="${operationId}"><h2>${title}</h2>
${summary && markup`<p><b>${summary}</b></p>`}<p>${description}</p>
<p><small>${isOpen ? "Open to anyone." : "Needs a signed-in caller."}</small></p>
<h3>Arguments</h3><ul>${given}</ul>${fields(schemaIn(requestBody))}
<h3>Output</h3>${fields(schemaIn(responses[200]))}
<details><summary>Refusals</summary><dl>${refusals}</dl></details></section>`
}

const headers = {
  "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
  "x-content-type-options": "nosniff",
  "cache-control": "no-store"
}

/** The document as one page, with no script and nothing to load. */
export const docsPage = ({ info, paths, components, servers }: OpenAPISpec): HttpServerResponse.HttpServerResponse => {
  const operations = Object.entries(paths).flatMap(([path, item]) =>
    Object.entries(item as Record<string, OpenAPISpecOperation>).map(([method, operation]) => ({
      title: `${method.toUpperCase()} ${servers?.[0]?.url ?? ""}${path}`,
      operation
    }))
  )
  const recursive = Object.entries(components.schemas).map(([name, schema]) => field(name, schema))
  const page = markup`<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<title>${info.title}</title><style>${style}</style>
<h1>${info.title} <small>${info.version}</small></h1><p>${info.description}</p>
<p><a href="openapi.json">OpenAPI document</a></p>
<nav><ul>${operations.map(({ title, operation }) => markup`<li><a href="#${operation.operationId}"><code>${title}</code></a></li>`)}</ul></nav>
<main>${operations.map(({ title, operation }) => section(title, operation))}
${recursive.length > 0 && markup`<section><h2>Recursive types</h2><ul>${recursive}</ul></section>`}</main></html>`
  return HttpServerResponse.text(page.text, { contentType: "text/html; charset=utf-8", headers })
}

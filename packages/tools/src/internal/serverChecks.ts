import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import { DeclarationError } from "effect-spec-agents"
import type { Http, Servers, Stdio } from "../ServerSettings.ts"

/** What the names of a server's tools begin with. */
export const namespaceOf = (server: string): string =>
  `${server
    .replace(/[^\w-]+/g, "_")
    .replace(/^(?![A-Za-z_])/, "_")
    .slice(0, 32)}__`

type Rule = readonly [holds: (value: unknown) => boolean, expected: string]

const isText = (value: unknown) => Predicate.isString(value) || Redacted.isRedacted(value)
const isValues = (value: unknown) =>
  Predicate.isObject(value) && Object.values(value).every((item) => item === undefined || isText(item))
const isWebAddress = (value: unknown) => {
  const url = URL.canParse(String(value)) && new URL(String(value))
  return url && /^https?:$/.test(url.protocol) && !url.username && !url.password
}
const duration: Rule = [
  (value) => Option.exists(Duration.fromInput(value as Duration.Input), Duration.isPositive),
  'a duration such as "30 seconds"'
]
const common: Record<string, Rule> = {
  disabled: [Predicate.isBoolean, "true or false"],
  tools: [(value) => Array.isArray(value) && value.every(Predicate.isString), "an array of names"],
  connectTimeout: duration,
  callTimeout: duration,
  private: [Predicate.isBoolean, "true or false"]
}
const stdio: Record<string, Rule> = {
  command: [(value) => Predicate.isString(value) && value.trim() !== "", "the name or path of a program"],
  args: [(value) => Array.isArray(value) && value.every(isText), "an array of strings"],
  env: [isValues, "an object of strings"],
  cwd: [Predicate.isString, "a path"],
  type: [(value) => value === "stdio", '"stdio" beside a command'],
  ...common
}
const http: Record<string, Rule> = {
  url: [isWebAddress, "an http or https address, with any credentials in headers"],
  headers: [(value) => Predicate.isFunction(value) || isValues(value), "an object of strings, or a function"],
  type: [(value) => /^(streamable[-_]?)?http$/i.test(String(value)), '"http" beside a url (HTTP+SSE is not spoken)'],
  ...common
}

/** Other clients' settings. To pass over one in silence would leave its writer believing that it holds. */
const cures = new Map([
  ["timeout", "use callTimeout or connectTimeout"],
  ["autoApprove", "name those tools in the agent's exempt"],
  ["alwaysAllow", "name those tools in the agent's exempt"]
])

const problemOf = (server: unknown): string | undefined => {
  if (!Predicate.isObject(server) || (server.command === undefined) === (server.url === undefined)) {
    return 'it needs either "command" or "url"; give one.'
  }
  const rules = server.url === undefined ? stdio : http
  for (const [key, value] of Object.entries(server)) {
    const rule = Object.hasOwn(rules, key) ? rules[key] : undefined
    if (value === undefined || (!rule && Array.isArray(value) && value.length === 0)) continue
    if (!rule) return `"${key}" is not a setting; ${cures.get(key) ?? `it takes ${Object.keys(rules).join(", ")}`}.`
    if (!rule[0](value)) return `"${key}" must be ${rule[1]}.`
  }
  return undefined
}

/** The servers that are not disabled. It throws on a setting that cannot work. */
export const enabledServers = <R>(
  servers: Servers<R>
): ReadonlyArray<readonly [name: string, server: Stdio | Http<R>]> => {
  const entries = Object.entries(servers).filter(([, server]) => server?.disabled !== true)
  for (const [name, server] of entries) {
    const rival = entries.find(([other]) => other !== name && namespaceOf(name).startsWith(namespaceOf(other)))
    const problem = rival ? `its tools' names could be those of "${rival[0]}"; rename one.` : problemOf(server)
    if (problem) throw new DeclarationError(`MCP server "${name}"`, problem)
  }
  return entries
}

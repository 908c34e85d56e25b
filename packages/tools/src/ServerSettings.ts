import * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import { DeclarationError } from "effect-spec-agents"
import type { RunInfo } from "./RunContext.ts"
import type { UserServices } from "./ToolContract.ts"

// These stand apart from the MCP client, so that an agent can check its settings without loading it.

/** Headers or environment variables. One that is `undefined` is left out. */
export type Values = Readonly<Record<string, string | Redacted.Redacted | undefined>>

interface Common {
  /** `"stdio"`, `"http"` or `"streamable-http"`. It follows from `command` or `url`, so it can be left out. */
  readonly type?: string | undefined
  readonly disabled?: boolean | undefined
  /** Offers only these, by the server's own names. */
  readonly tools?: ReadonlyArray<string> | undefined
  /** For starting, connecting and listing the tools. 30 seconds for a command and 10 for a URL, unless set. */
  readonly connectTimeout?: Duration.Input | undefined
  /** In place of the agent's `toolTimeout`. */
  readonly callTimeout?: Duration.Input | undefined
}

/** An MCP server that runs as a child process. All users share it. */
export interface Stdio extends Common {
  /** The program alone. No shell reads it. */
  readonly command: string
  readonly args?: ReadonlyArray<string | Redacted.Redacted> | undefined
  /** Added to `PATH`, `HOME` and the like. Nothing else of the app's environment is passed on. */
  readonly env?: Values | undefined
  readonly cwd?: string | undefined
}

/** An MCP server that speaks Streamable HTTP. */
export interface Http<R = never> extends Common {
  readonly url: string | URL
  /** With a function, each user has a connection and a tool list of their own. */
  readonly headers?: Values | ((run: RunInfo) => Values | Effect.Effect<Values, unknown, R>) | undefined
}

/** MCP servers by name, as desktop clients write them under `mcpServers`. */
export type Servers<R = never> = Readonly<Record<string, Stdio | Http<R>>>

type NeedsOf<Server> = Server extends { readonly headers?: infer Headers }
  ? Headers extends (run: never) => infer Result
    ? Result extends Effect.Effect<unknown, unknown, infer R>
      ? R
      : never
    : never
  : never

/** The services that the servers' `headers` ask for. */
export type Needs<S> = S extends object ? Exclude<NeedsOf<S[keyof S]>, UserServices> : never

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
  callTimeout: duration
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
export const enabled = <R>(servers: Servers<R>): ReadonlyArray<readonly [name: string, server: Stdio | Http<R>]> => {
  const entries = Object.entries(servers).filter(([, server]) => server?.disabled !== true)
  for (const [name, server] of entries) {
    const rival = entries.find(([other]) => other !== name && namespaceOf(name).startsWith(namespaceOf(other)))
    const problem = rival ? `its tools' names could be those of "${rival[0]}"; rename one.` : problemOf(server)
    if (problem) throw new DeclarationError(`MCP server "${name}"`, problem)
  }
  return entries
}

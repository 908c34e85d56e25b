import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { ModelConfigError } from "../ModelConfigError.ts"

export type Reading<A> = Effect.Effect<A, ModelConfigError>

export const refuse = (message: string): Reading<never> => Effect.fail(new ModelConfigError({ message }))

/** The override, or else the variable. Pasted white space is dropped, and a blank value is no value. */
export const readVariable = (variable: string, override?: string): Reading<string | undefined> =>
  override?.trim()
    ? Effect.succeed(override.trim())
    : Config.String(variable).pipe(
        Config.withDefault(""),
        Effect.map((value) => value.trim() || undefined),
        Effect.catch(() => refuse(`${variable} could not be read; check the ConfigProvider.`))
      )

export const requireVariable = (variable: string, what: string): Reading<string> =>
  Effect.flatMap(readVariable(variable), (value) =>
    value === undefined ? refuse(`${variable} is not set; set it to ${what}.`) : Effect.succeed(value)
  )

export const readApiKey: (variable: string, override?: string | Redacted.Redacted) => Reading<string | undefined> =
  Effect.fnUntraced(function* (variable, override) {
    const key = yield* readVariable(variable, Redacted.isRedacted(override) ? Redacted.value(override) : override)
    // fetch would refuse such a header with an error that quotes it.
    if (key !== undefined && /[^ -~]/.test(key)) {
      return yield* refuse(`The API key holds a line break or a character outside ASCII; paste ${variable} again.`)
    }
    return key
  })

/** Where a provider is reached. */
export interface Address {
  readonly urlVariable: string
  readonly defaultUrl?: string
  /** The path that the SDK puts after the base URL. */
  readonly endpoint: string
  /** Completes a base URL's path, since the vendors' own clients and the AI SDK disagree on who adds the version. */
  readonly versioned: (path: string) => string
}

export const readBaseUrl: (address: Address, override?: string) => Reading<string | undefined> = Effect.fnUntraced(
  function* ({ defaultUrl, endpoint, urlVariable, versioned }, override) {
    const text = (yield* readVariable(urlVariable, override)) ?? defaultUrl
    if (text === undefined) return undefined
    const cure = `set ${urlVariable} to an address such as ${defaultUrl ?? "http://localhost:11434/v1"}.`
    // Neither refusal quotes the value, which may hold a secret.
    const url = URL.parse(text)
    if (url === null || !/^https?:$/.test(url.protocol)) {
      return yield* refuse(`The base URL is not an http:// or https:// URL; ${cure}`)
    }
    if (url.username || url.password || url.search) {
      return yield* refuse(`The base URL may not hold a user, a password or a query; ${cure}`)
    }
    const path = url.pathname.replace(/\/+$/, "")
    return url.origin + (path.endsWith(endpoint) ? path.slice(0, -endpoint.length) : versioned(path))
  }
)

import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { ModelConfigError } from "../ModelConfigError.ts"
import { type Provider, providers } from "./providers.ts"

type Reading<A> = Effect.Effect<A, ModelConfigError>

const refuse = (message: string): Reading<never> => Effect.fail(new ModelConfigError({ message }))

const idForm = `"provider:model", such as "anthropic:claude-sonnet-4-5". The providers are ${[...providers.keys()].join(", ")}.`

/** The override, or else the variable. Pasted white space is dropped, and a blank value is no value. */
const read = (variable: string, override?: string): Reading<string | undefined> =>
  override?.trim()
    ? Effect.succeed(override.trim())
    : Config.String(variable).pipe(
        Config.withDefault(""),
        Effect.map((value) => value.trim() || undefined),
        Effect.catch(() => refuse(`${variable} could not be read; check the ConfigProvider.`))
      )

export const configuredId: Reading<string> = Effect.flatMap(read("MODEL"), (id) =>
  id === undefined ? refuse(`MODEL is not set; set it to ${idForm}`) : Effect.succeed(id)
)

export const parseId = (id: string): Reading<{ name: string; provider: Provider; modelId: string }> => {
  const [prefix = "", ...rest] = id.split(":")
  const name = prefix.trim().toLowerCase()
  const modelId = rest.join(":").trim()
  const provider = providers.get(name)
  const subject = `Model ${JSON.stringify(id.trim())}`
  if (name === "" || modelId === "") return refuse(`${subject} is malformed; write it as ${idForm}`)
  if (provider === undefined) return refuse(`${subject} has the unknown provider "${name}"; write it as ${idForm}`)
  return Effect.succeed({ name, provider, modelId })
}

export const readApiKey: (provider: Provider, override?: string | Redacted.Redacted) => Reading<string | undefined> =
  Effect.fnUntraced(function* ({ keyIsOptional, keyVariable }, override) {
    const key = yield* read(keyVariable, Redacted.isRedacted(override) ? Redacted.value(override) : override)
    if (key === undefined) {
      return keyIsOptional ? undefined : yield* refuse(`${keyVariable} is not set; set it to your API key.`)
    }
    // fetch would refuse such a header with an error that quotes it.
    if (/[^ -~]/.test(key)) {
      return yield* refuse(`The API key holds a line break or a character outside ASCII; paste ${keyVariable} again.`)
    }
    return key
  })

export const readBaseUrl: (provider: Provider, override?: string) => Reading<string> = Effect.fnUntraced(function* (
  { defaultUrl, endpoint, urlVariable, versioned },
  override
) {
  const cure = `set ${urlVariable} to an address such as ${defaultUrl ?? "http://localhost:11434/v1"}.`
  const text = (yield* read(urlVariable, override)) ?? defaultUrl
  if (text === undefined) return yield* refuse(`The model's server has no base URL; ${cure}`)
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
})

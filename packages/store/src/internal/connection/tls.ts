import { existsSync, readFileSync } from "node:fs"
import { homedir } from "node:os"
import { join } from "node:path"
import { type ConnectionOptions, createSecureContext } from "node:tls"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import { StoreError } from "effect-spec-agents/agent"
import { explain } from "../query/failure.ts"

// libpq's settings for encryption. The driver reads only `sslmode`, and gives its values other meanings.

/** Each parameter of the URL, with the variable that stands in for it. */
const variables = {
  sslmode: "PGSSLMODE",
  requiressl: "PGREQUIRESSL",
  sslrootcert: "PGSSLROOTCERT",
  sslcrl: "PGSSLCRL",
  sslcrldir: "PGSSLCRLDIR",
  sslcert: "PGSSLCERT",
  sslkey: "PGSSLKEY",
  sslcertmode: "PGSSLCERTMODE",
  sslsni: "PGSSLSNI",
  sslcompression: "PGSSLCOMPRESSION",
  sslnegotiation: "PGSSLNEGOTIATION",
  ssl_min_protocol_version: "PGSSLMINPROTOCOLVERSION",
  ssl_max_protocol_version: "PGSSLMAXPROTOCOLVERSION",
  channel_binding: "PGCHANNELBINDING",
  gssencmode: "PGGSSENCMODE",
  require_auth: "PGREQUIREAUTH",
  requirepeer: "PGREQUIREPEER"
}
/** `sslaccept` is Prisma's. */
const urlOnly = ["ssl", "sslpassword", "sslaccept"] as const
type Name = keyof typeof variables | (typeof urlOnly)[number]
type Settings = Partial<Record<Name, string>>

const modes = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"]
const versions = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"] as const

/** The values that can be honoured, where not every one can. */
const honoured: Partial<Record<Name, ReadonlyArray<string>>> = {
  sslmode: modes,
  ssl: ["true", "1", "false", "0"],
  sslaccept: ["strict", "accept_invalid_certs"],
  sslcertmode: ["allow", "disable"],
  sslnegotiation: ["postgres"],
  ssl_min_protocol_version: versions,
  ssl_max_protocol_version: versions,
  channel_binding: ["disable", "prefer", "require"],
  gssencmode: ["disable", "prefer"],
  sslcrldir: [],
  require_auth: [],
  requirepeer: []
}

const settingsOf = (query: URLSearchParams, environment: Settings): Settings => {
  const known: ReadonlyArray<string> = [...Object.keys(variables), ...urlOnly]
  const stranger = [...query.keys()].find((name) => /^ssl/i.test(name) && !known.includes(name))
  if (stranger) throw new Error(`${stranger} is no setting of libpq's that the store knows; remove it`)

  const given: Settings = Object.fromEntries([...query].filter(([, value]) => value !== ""))
  const settings = { ...environment, ...given }
  for (const [name, values] of Object.entries(honoured)) {
    const value = settings[name as Name]
    if (!value || values.includes(value)) continue
    const cure = values.length > 0 ? `use one of ${values.join(", ")}` : "remove it"
    throw new Error(`${name}=${value} cannot be honoured; ${cure}`)
  }

  // The URL comes before the environment, however each says it.
  const modeOf = ({ sslmode, ssl, requiressl }: Settings) => {
    const isAsked = ssl === "true" || ssl === "1" || requiressl === "1"
    if (isAsked && sslmode && modes.indexOf(sslmode) < modes.indexOf("require")) {
      throw new Error(`TLS is asked for, but sslmode=${sslmode} allows plaintext; remove one of the two`)
    }
    return sslmode || (isAsked ? "require" : ssl ? "disable" : undefined)
  }
  const fallback = settings.sslrootcert === "system" ? "verify-full" : "prefer"
  return { ...settings, sslmode: modeOf(given) ?? modeOf(environment) ?? fallback }
}

/** One way to connect: in plaintext, or with these options. */
export type Transport = false | ConnectionOptions

const transportsOf = (settings: Settings, home: string): ReadonlyArray<Transport> => {
  const { sslmode, sslrootcert } = settings
  // The driver cannot bind a channel. Checking the certificate in full keeps out the same man in the middle.
  const isStrict = settings.channel_binding === "require" || settings.sslaccept === "strict"
  if (sslrootcert === "system" && sslmode !== "verify-full") {
    throw new Error(`sslrootcert=system needs sslmode=verify-full, not ${sslmode}`)
  }
  if (sslmode === "disable") {
    if (settings.channel_binding === "require") throw new Error("channel_binding=require needs TLS, which is disabled")
    return [false]
  }

  const read = (name: Name, usual: string) => {
    const path = settings[name] || join(home, ".postgresql", usual)
    return settings[name] || existsSync(path) ? readFileSync(path) : undefined
  }
  const ca = sslrootcert === "system" ? undefined : read("sslrootcert", "root.crt")
  const cert = settings.sslcertmode === "disable" ? undefined : read("sslcert", "postgresql.crt")
  const key = cert && read("sslkey", "postgresql.key")
  if (cert && !key) throw new Error("sslcert is the client's certificate, and needs sslkey; a CA's goes in sslrootcert")

  // Anyone can get a certificate from a public CA, so those prove nothing without the name.
  const checksName = isStrict || sslmode === "verify-full" || (sslmode === "verify-ca" && !ca)
  const checksChain = checksName || ca !== undefined
  const tls: ConnectionOptions = {
    // Made here, since a key that cannot be read would throw inside the driver's socket handler.
    secureContext: createSecureContext({
      ca,
      cert,
      key,
      passphrase: settings.sslpassword,
      crl: checksChain ? read("sslcrl", "root.crl") : undefined,
      minVersion: versions.find((version) => version === settings.ssl_min_protocol_version),
      maxVersion: versions.find((version) => version === settings.ssl_max_protocol_version)
    }),
    rejectUnauthorized: checksChain,
    ...(!checksName && { checkServerIdentity: () => undefined }),
    ...(settings.sslsni === "0" && { servername: "" })
  }
  if (isStrict) return [tls]
  return sslmode === "prefer" ? [tls, false] : sslmode === "allow" ? [false, tls] : [tls]
}

const variable = (name: string) => Config.String(name).pipe(Config.withDefault(""))

const environment = Config.all({
  home: variable("HOME"),
  settings: Config.all(Object.fromEntries(Object.entries(variables).map(([name, key]) => [name, variable(key)])))
})

/** The ways to connect that the URL's query and the `PG*` variables allow, in the order in which to try them. */
export const readTransports = (query: URLSearchParams): Effect.Effect<ReadonlyArray<Transport>, StoreError> =>
  Effect.flatMap(environment, ({ home, settings }) =>
    Effect.try(() => transportsOf(settingsOf(query, settings), home || homedir()))
  ).pipe(
    Effect.mapError((error) => new StoreError({ message: `PostgreSQL's TLS settings are refused: ${explain(error)}.` }))
  )

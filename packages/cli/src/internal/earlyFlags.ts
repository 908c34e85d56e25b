import { parseArgs } from "node:util"

/** What matters before the commands can be built, and when the rest does not parse. */
export interface EarlyFlags {
  readonly app: string | undefined
  readonly json: boolean
  /** The command's name, and what follows it that is no flag. */
  readonly words: ReadonlyArray<string>
}

const text = { type: "string" } as const
const options = { app: text, as: text, token: text, "idempotency-key": text, "log-level": text }

export const earlyFlags = (args: ReadonlyArray<string>): EarlyFlags => {
  const { values, positionals } = parseArgs({ args, options, strict: false })
  const { app, json = "false" } = values
  return { app: typeof app === "string" ? app : undefined, json: json !== "false", words: positionals }
}

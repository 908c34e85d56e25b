import * as Context from "effect/Context"
import type { Principal } from "effect-spec-agents"

/** What a server that embeds the routes knows of a request. */
export interface Embedding {
  /** Where the routes stand on that server, with no slash at its end. */
  readonly basePath: string
  /** Who that server has found the sender to be. */
  readonly principal?: Principal | undefined
  readonly ipAddress?: string | undefined
  /** Whether a body parser took the body, so that its meaning is left but not its bytes. */
  readonly wasParsed?: boolean | undefined
}

export const Embedding: Context.Reference<Embedding> = Context.Reference<Embedding>("effect-spec-agents/Embedding", {
  defaultValue: () => ({ basePath: "" })
})

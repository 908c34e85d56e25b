import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import type * as Redacted from "effect/Redacted"
import type { Outcome } from "#kernel"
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
  /**
   * Whether what it gives is private. Unless set, it is if the app signs in to it, with `headers`, `env` or a secret, and
   * for a command's tools that say `openWorldHint: false`.
   */
  readonly private?: boolean | undefined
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
  readonly headers?: Values | ((run: RunInfo) => Outcome<Values, unknown, R>) | undefined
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

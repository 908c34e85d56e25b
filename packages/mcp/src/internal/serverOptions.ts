import * as McpProtocol from "effect/ai/McpProtocol"
import type { NonEmptyReadonlyArray } from "effect/Array"
import type { Mount } from "effect-spec-agents"
import { type Tools, toolsOf } from "./serverTools.ts"

/** What a server tells its clients about itself. */
export interface ServerInfo {
  /** `spec-agents` unless set. */
  readonly name?: string | undefined
  /** Your app's version. `0.0.0` unless set. */
  readonly version?: string | undefined
  /** How to use the tools together. Clients may put it in their model's prompt. */
  readonly instructions?: string | undefined
}

/** The options that all of `McpServer`'s transports take. */
export interface ServerOptions {
  readonly name: string
  readonly version: string
  readonly instructions: string | undefined
  readonly protocols: NonEmptyReadonlyArray<McpProtocol.ProtocolAdapter>
  readonly registrations: Tools
}

/** A mount as an Effect `McpServer`, for any transport. Each request must be given its `Principal`. */
export const serverOptions = (mount: Mount.Mount, info: ServerInfo = {}): ServerOptions => ({
  name: info.name ?? "spec-agents",
  version: info.version ?? "0.0.0",
  instructions: info.instructions,
  protocols: [McpProtocol.v2025_11_25, McpProtocol.v2025_06_18, McpProtocol.v2026_07_28],
  registrations: toolsOf(mount)
})

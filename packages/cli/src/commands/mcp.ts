import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import { SpecMcp } from "effect-spec-agents/mcp"
import { identityFlags, startAs } from "../internal/caller.ts"
import { type Session, start, type Subcommand } from "../internal/session.ts"

/** An MCP server for one principal, until standard input ends. */
export const mcp = (session: Session): Subcommand<"mcp"> =>
  Command.make(
    "mcp",
    identityFlags,
    Effect.fnUntraced(function* (identity) {
      const app = yield* session.app
      yield* SpecMcp.reserveStdout
      const services = yield* startAs(app, app.layer, identity, "refused", "mcp")
      yield* Effect.provideContext(start(SpecMcp.layerStdio(app.specs, { ...app.mcp, ...app.mount("mcp") })), services)
      return yield* Effect.never
    }, Effect.scoped)
  ).pipe(Command.withDescription("Serve the specs as MCP tools on standard input and output"))

import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import * as Option from "effect/Option"
import { Server } from "effect-spec-agents/http"
import * as App from "../App.ts"
import { toStderr } from "../internal/output.ts"
import { authenticationOf, type Session, start, type Subcommand } from "../internal/session.ts"

const flags = {
  host: Flag.String("host").pipe(Flag.withDescription("Where to listen (default: HOST, or 127.0.0.1)"), Flag.optional),
  port: Flag.Int("port").pipe(
    Flag.filter(
      (port) => port >= 0 && port <= 65535,
      () => "a port from 0 to 65535"
    ),
    Flag.withDescription("The port (default: PORT, or 3000). With 0 the system picks one"),
    Flag.optional
  )
}

/** Every route of the app, until the process is stopped. */
export const serve = (session: Session): Subcommand<"serve"> =>
  Command.make("serve", flags, ({ host, port }) =>
    Effect.gen(function* () {
      const app = yield* session.app
      yield* authenticationOf(app, "The server")
      const address = { host: Option.getOrUndefined(host), port: Option.getOrUndefined(port) }
      yield* start(Server.layer(App.routes(app as App.App<unknown, never>), address))
      return yield* Effect.never
    }).pipe(
      Effect.scoped,
      Effect.provide(Logger.layer([toStderr(session.json ? Logger.formatJson : Logger.formatLogFmt)]))
    )
  ).pipe(Command.withDescription("Serve the specs, OpenAPI, docs, MCP, runs and AG-UI over HTTP"))

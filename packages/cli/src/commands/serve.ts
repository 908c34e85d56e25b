import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as HttpServer from "effect/http/HttpServer"
import * as Logger from "effect/Logger"
import * as Option from "effect/Option"
import type { SignInLinks } from "effect-spec-agents/console"
import { Server } from "effect-spec-agents/http"
import { App } from "effect-spec-agents/app"
import { collect, link } from "#console"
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

// Tokens are printed and not logged, so that no log collector keeps one.
const announce = (signIns: ReadonlyArray<SignInLinks.SignIn>) => (origin: string) =>
  Effect.andThen(
    Effect.log(`The console is at ${origin}/console`),
    Effect.forEach(signIns, ({ name, token }) => Console.log(`\nOpen it as ${name}:\n${link(origin, token)}`))
  )

/** Every route of the app, until the process is stopped. */
export const serve = (session: Session): Subcommand<"serve"> =>
  Command.make("serve", flags, ({ host, port }) =>
    Effect.gen(function* () {
      const app = yield* session.app
      yield* authenticationOf(app, "The server")
      const address = { host: Option.getOrUndefined(host), port: Option.getOrUndefined(port) }
      const [server, signIns] = yield* collect(start(Server.layer(App.routes(app as App.App<unknown, never>), address)))
      if (app.console) yield* Effect.provideContext(HttpServer.addressFormattedWith(announce(signIns)), server)
      return yield* Effect.never
    }).pipe(
      Effect.scoped,
      Effect.provide(Logger.layer([toStderr(session.json ? Logger.formatJson : Logger.formatLogFmt)]))
    )
  ).pipe(Command.withDescription("Serve the specs, OpenAPI, docs, MCP, runs, AG-UI and the console over HTTP"))

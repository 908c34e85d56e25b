import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import { Principal } from "effect-spec-agents"
import { SpecsApi } from "effect-spec-agents/http"
import { invoke } from "#kernel"
import { writeJson } from "../internal/output.ts"
import type { Session, Subcommand } from "../internal/session.ts"

/** The document that `serve` has at /openapi.json. */
export const openapi = (session: Session): Subcommand<"openapi"> =>
  Command.make("openapi", {}, () =>
    Effect.gen(function* () {
      const app = yield* session.app
      const mount = app.mount("http")
      const servers = yield* invoke(() => mount.serverArguments?.(Principal.anonymous) ?? {})
      const options = { ...app.http, ...mount, serverArguments: () => servers }
      yield* writeJson(SpecsApi.openApi(app.specs, options), session.json)
    })
  ).pipe(Command.withDescription("Print the OpenAPI 3.1 document"))

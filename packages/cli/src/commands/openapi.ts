import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import { SpecsApi } from "effect-spec-agents/http"
import { writeJson } from "../internal/output.ts"
import type { Session, Subcommand } from "../internal/session.ts"

/** The document that `serve` has at /openapi.json. */
export const openapi = (session: Session): Subcommand<"openapi"> =>
  Command.make("openapi", {}, () =>
    Effect.flatMap(session.app, (app) =>
      writeJson(SpecsApi.openApi(app.specs, { ...app.http, ...app.mount("http") }), session.json)
    )
  ).pipe(Command.withDescription("Print the OpenAPI 3.1 document"))

import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import { ParsedSearchParams } from "effect/http/HttpServerRequest"
import type { HttpServerResponse } from "effect/http/HttpServerResponse"
import { type AnySpec, dispatch } from "effect-spec-agents"
import { origin } from "./caller.ts"
import { json } from "./responses.ts"

type Answer = Effect.Effect<HttpServerResponse, unknown, unknown>

/** Answers with one of the host's own specs. The path's parameters are among its arguments. */
export const callSpec: (spec: AnySpec, args: object) => Answer = Effect.fnUntraced(function* (spec, args) {
  return json(yield* dispatch(spec, { ...args, ...(yield* HttpRouter.params) }, { call: yield* origin }))
})

/** The same, with the query string as the other arguments. */
export const callWithQuery = (spec: AnySpec): Answer => ParsedSearchParams.use((query) => callSpec(spec, query))

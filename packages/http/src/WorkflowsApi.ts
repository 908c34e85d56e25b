import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import { HttpServerRequest, ParsedSearchParams } from "effect/http/HttpServerRequest"
import type { HttpServerResponse } from "effect/http/HttpServerResponse"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { Arguments, ServiceValidationError } from "effect-spec-agents"
import { type Workflow, Workflows } from "effect-spec-agents/workflows"
import type { Authentication } from "./Authentication.ts"
import { jsonBody } from "./internal/body.ts"
import { mountServices, signedIn } from "./internal/caller.ts"
import { eventStream, json, orRefusal } from "./internal/responses.ts"

const PageQuery = Arguments.make(
  "list executions",
  Schema.Struct({ page: Schema.optionalKey(Schema.Int), limit: Schema.optionalKey(Schema.Int) })
)
const AnswerBody = Arguments.make("an answer", Schema.Struct({ answer: Schema.Json }))
const NoBody = Arguments.make("an execution", Schema.Struct({}))

const param = (name: string) => Effect.map(HttpRouter.params, (params) => params[name]!)

const start = Effect.gen(function* () {
  const { "idempotency-key": idempotencyKey } = (yield* HttpServerRequest).headers
  return json(yield* Workflows.startNamed(yield* param("name"), yield* jsonBody, { idempotencyKey }), 202)
})

const list = Effect.gen(function* () {
  return json(yield* Workflows.list((yield* PageQuery.decode(yield* ParsedSearchParams)).value))
})

const events = Effect.gen(function* () {
  const { id } = yield* Workflows.get(yield* param("id"))
  const { "last-event-id": after = "" } = (yield* HttpServerRequest).headers
  if (!/^\d{0,9}$/.test(after)) {
    return yield* ServiceValidationError.at(["Last-Event-ID"], "Expected the id of an event of this execution.")
  }
  // Framing reads only an event's id and type.
  return yield* eventStream(Stream.map(Workflows.events(id, Number(after)), (event) => event as never))
})

const answer = Effect.gen(function* () {
  const { value } = yield* AnswerBody.decode(yield* jsonBody)
  return json(yield* Workflows.answer(yield* param("id"), yield* param("question"), value.answer))
})

const cancel = Effect.gen(function* () {
  yield* NoBody.decode(yield* jsonBody)
  return json(yield* Workflows.cancel(yield* param("id")))
})

const routes = Effect.gen(function* () {
  const [router, services] = [yield* HttpRouter.HttpRouter, yield* mountServices<Workflows.Host | Authentication>()]
  const add = <E, R>(
    method: "GET" | "POST",
    path: HttpRouter.PathInput,
    handler: Effect.Effect<HttpServerResponse, E, R>
  ) => router.add(method, path, Effect.provideContext(orRefusal(signedIn(handler)), services)) as Effect.Effect<void>
  const declared = Array.from((yield* Workflows.Host).served.values(), Workflows.describe)

  yield* add("GET", "/workflows", Effect.succeed(json({ items: declared })))
  yield* add("POST", "/workflows/:name/executions", start)
  yield* add("GET", "/executions", list)
  yield* add("GET", "/executions/:id", param("id").pipe(Effect.flatMap(Workflows.get), Effect.map(json)))
  yield* add("GET", "/executions/:id/events", events)
  yield* add("POST", "/executions/:id/questions/:question", answer)
  yield* add("POST", "/executions/:id/cancel", cancel)
})

/**
 * The routes that list and start these workflows, and follow, answer and cancel the caller's own executions. Where
 * `Workflows.layer` is provided already, they serve that one's.
 */
export const layer = <W extends Workflow.Any>(
  workflows: ReadonlyArray<W>
): Layer.Layer<never, never, HttpRouter.HttpRouter | Authentication | Workflows.Needs<W>> => {
  const own = Workflows.layer(workflows)
  const host = Effect.map(
    Effect.serviceOption(Workflows.Host),
    Option.match({ onNone: () => own, onSome: (host) => Layer.succeed(Workflows.Host, host) })
  )
  return Layer.provide(Layer.effectDiscard(routes), Layer.unwrap(host))
}

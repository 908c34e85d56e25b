import * as Effect from "effect/Effect"
import type { HttpRouter } from "effect/http/HttpRouter"
import { HttpServerRequest, ParsedSearchParams } from "effect/http/HttpServerRequest"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { type Workflow, Workflows } from "effect-spec-agents/workflows"
import { Arguments } from "#kernel"
import { describe } from "#workflows"
import type { Authentication } from "./Authentication.ts"
import { jsonBody } from "./internal/body.ts"
import { eventStream, json, noMoreEvents } from "./internal/responses.ts"
import { lastEventId, noBody, param, signedInRoutes } from "./internal/routes.ts"
import { ifCutOff } from "./internal/stopping.ts"

const PageQuery = Arguments.make(
  "list executions",
  Schema.Struct({
    page: Schema.optionalKey(Schema.Int),
    limit: Schema.optionalKey(Schema.Int),
    count: Schema.optionalKey(Schema.Boolean)
  })
)
const AnswerBody = Arguments.make("an answer", Schema.Struct({ answer: Schema.Json }))

const start = Effect.gen(function* () {
  const { "idempotency-key": idempotencyKey } = (yield* HttpServerRequest).headers
  // A client that is not told the id of an execution that has begun would begin another.
  return yield* Workflows.startNamed(yield* param("name"), yield* jsonBody, { idempotencyKey }).pipe(
    Effect.map((execution) => json(execution, 202)),
    Effect.tap(ifCutOff),
    Effect.uninterruptible
  )
})

const list = Effect.gen(function* () {
  return json(yield* Workflows.list((yield* PageQuery.decode(yield* ParsedSearchParams)).value))
})

const events = Effect.gen(function* () {
  const [{ id, endedAt, version }, after] = [yield* Workflows.get(yield* param("id")), yield* lastEventId]
  return endedAt !== undefined && after >= version ? noMoreEvents : yield* eventStream(Workflows.events(id, after))
})

const answer = Effect.gen(function* () {
  const { value } = yield* AnswerBody.decode(yield* jsonBody)
  return json(yield* Workflows.answer(yield* param("id"), yield* param("question"), value.answer))
})

const cancel = Effect.gen(function* () {
  yield* noBody
  return json(yield* Workflows.cancel(yield* param("id")))
})

const routes = Effect.gen(function* () {
  const add = yield* signedInRoutes
  const declared = Array.from((yield* Workflows.Serving).served.values(), describe)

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
): Layer.Layer<never, never, HttpRouter | Authentication | Workflows.Needs<W>> =>
  Layer.provide(Layer.effectDiscard(routes), Workflows.layer(workflows))

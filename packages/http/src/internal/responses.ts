import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Sse from "effect/encoding/Sse"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Stream from "effect/Stream"
import { Refusal } from "effect-spec-agents"

type Response = HttpServerResponse.HttpServerResponse

// Every answer is for one principal, so no cache may keep it.
const headers = { "cache-control": "no-store", "x-content-type-options": "nosniff" }

export const json = (body: unknown, status: number = 200): Response =>
  HttpServerResponse.jsonUnsafe(body, { status, headers })

export const refusal = ({ status, error }: Refusal.Refusal): Response =>
  status === 401
    ? HttpServerResponse.setHeader(json({ error }, status), "www-authenticate", "Bearer")
    : json({ error }, status)

/** Answers every failure in the kernel's one shape. A client that has left gets no answer. */
export const orRefusal = <E, R>(effect: Effect.Effect<Response, E, R>): Effect.Effect<Response, never, R> =>
  Effect.catchCause(effect, (cause) =>
    Cause.hasInterruptsOnly(cause) ? Effect.interrupt : Effect.map(Refusal.fromCause(cause), refusal)
  )

const frame = (event: string, data: unknown, id?: number) =>
  Sse.encoder.write({ _tag: "Event", id: id?.toString(), event, data: JSON.stringify(data) })

// The first comment sends the headers, and the rest keep proxies from closing a quiet stream.
const comments = Stream.as(Stream.tick("15 seconds"), ":\n\n")

// A proxy, or middleware that compresses, would hold events back until it had enough of them.
const unbuffered = { "cache-control": "no-store, no-transform", "x-accel-buffering": "no" }

/** An answer of server-sent events that are framed already. */
export const frameStream = <E, R>(frames: Stream.Stream<string, E, R>): Effect.Effect<Response, never, R> =>
  Effect.map(Effect.context<R>(), (services) =>
    HttpServerResponse.stream(
      frames.pipe(Stream.merge(comments, { haltStrategy: "left" }), Stream.encodeText, Stream.provideContext(services)),
      { contentType: "text/event-stream", headers: { ...headers, ...unbuffered } }
    )
  )

/** Tells a client that has a stream's last event not to come back, as an `EventSource` otherwise does for ever. */
export const noMoreEvents: Response = HttpServerResponse.empty({ status: 204, headers })

/** Events under their own ids and types. A failure is the last, as `error`. */
export const eventStream = <E, R>(
  events: Stream.Stream<{ readonly id: number; readonly type: string }, E, R>
): Effect.Effect<Response, never, R> =>
  events.pipe(
    Stream.mapArray((batch) => [batch.map((event) => frame(event.type, event, event.id)).join("")]),
    Stream.catchCause((cause) =>
      Cause.hasInterruptsOnly(cause)
        ? Stream.empty
        : Stream.fromEffect(Effect.map(Refusal.fromCause(cause), ({ error }) => frame("error", { error })))
    ),
    frameStream
  )

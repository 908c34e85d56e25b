import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Data from "effect/Data"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { attempt, type Outcome } from "#kernel"
import { AgentStore } from "../../AgentStore.ts"
import type { Notice } from "../../records/Notice.ts"
import type { Delivery } from "../../records/OutboxRepository.ts"
import type { StoreError } from "../../records/Scoped.ts"
import { drain } from "../process/drain.ts"
import type { Notification } from "./Notification.ts"

/** A destination's checked options. Times are in milliseconds. */
export interface Destination<R> {
  readonly name: string
  readonly types: ReadonlyArray<Notice["type"]>
  readonly link: (notice: Notice) => string
  readonly deliver: (notification: Notification) => Outcome<unknown, unknown, R>
  readonly retries: ReadonlyArray<number>
  readonly timeout: number
}

/** A failure whose message may be stored and shown. Any other may hold an address or a token, and is only logged. */
export class Undelivered extends Data.TaggedError("Undelivered")<{
  readonly message: string
  readonly cause?: unknown
}> {}

/** A destination outlasts any outage, and one that the app has dropped stops collecting. */
const subscriptionMillis = Duration.toMillis("7 days")

/** How long after its timeout an attempt has to record how it went. */
const lastWordsMillis = 5_000

/** Subscribes a destination, and delivers to it until the Scope closes. */
export const deliverForever: <R>(
  destination: Destination<R>
) => Effect.Effect<void, StoreError, AgentStore | Scope | R> = Effect.fnUntraced(function* ({
  name,
  types,
  link,
  deliver,
  retries,
  timeout
}) {
  const { outbox } = yield* AgentStore

  const send = ({ id, notice, createdAt }: Delivery) =>
    attempt(() => deliver({ id, ...notice, timestamp: new Date(createdAt).toISOString(), link: link(notice) })).pipe(
      Effect.timeoutOrElse({
        duration: timeout,
        orElse: () => new Undelivered({ message: `There was no answer within ${timeout} ms.` })
      })
    )

  const failed = Effect.fnUntraced(function* (delivery: Delivery, cause: Cause.Cause<unknown>) {
    const [error, wait] = [Cause.squash(cause), retries[delivery.attempts - 1]]
    const what = `The notification ${delivery.id} did not reach "${name}"`
    yield* wait === undefined
      ? Effect.logError(`${what}, and is dead`, cause)
      : Effect.logWarning(`${what}, and will be tried again`, cause)
    const reason = error instanceof Undelivered ? error.message : "The handler failed. The server's log has the cause."
    yield* outbox.failed(delivery, reason, wait === undefined ? undefined : (yield* Clock.currentTimeMillis) + wait)
  })

  const subscribe = Effect.flatMap(Clock.currentTimeMillis, (now) =>
    outbox.subscribe(name, types, now + subscriptionMillis)
  )
  yield* subscribe
  yield* subscribe.pipe(Effect.ignore, Effect.delay("1 hour"), Effect.forever, Effect.forkScoped)
  yield* Effect.forkScoped(
    drain("Notifications cannot be delivered", {
      take: (limit, now) => outbox.take(name, limit, now + timeout + lastWordsMillis),
      handle: (delivery) =>
        Effect.matchCauseEffect(send(delivery), {
          onSuccess: () => outbox.delivered(delivery.id),
          onFailure: (cause) => failed(delivery, cause)
        })
    })
  )
})

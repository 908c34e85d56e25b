import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { DeclarationError } from "effect-spec-agents"
import { Containment, type Outcome } from "#kernel"
import type { AgentStore } from "./AgentStore.ts"
import { deliverForever } from "./internal/outbox/courier.ts"
import { consoleLink } from "./internal/outbox/links.ts"
import type { Notification } from "./internal/outbox/Notification.ts"
import { type Notice, noticeTypes } from "./records/Notice.ts"
import type { StoreError } from "./records/Scoped.ts"

export { Notification } from "./internal/outbox/Notification.ts"
export { webhook, type WebhookOptions } from "./internal/outbox/webhook.ts"

export interface Options<Type extends Notification["type"], R> {
  /** The destination's name in the store. Servers that give the same one share its notifications. */
  readonly name: string
  /** What it is told of. Everything unless set. */
  readonly types?: ReadonlyArray<Type> | undefined
  /** The address of the console, or a function that gives the address of a page of your own. */
  readonly link: string | ((notice: Extract<Notice, { type: Type }>) => string)
  /** A notification has arrived once this has succeeded. It may be given the same one again, with the same `id`. */
  readonly deliver: (notification: Extract<Notification, { type: Type }>) => Outcome<unknown, unknown, R>
  /** The wait after each failure. One more failure makes the notification dead. Eight waits over 42 hours unless set. */
  readonly retries?: ReadonlyArray<Duration.Input> | undefined
  /** How long one attempt may take. 15 seconds unless set. */
  readonly timeout?: Duration.Input | undefined
}

const defaultRetries: ReadonlyArray<Duration.Input> = [
  "5 seconds",
  "30 seconds",
  "5 minutes",
  "30 minutes",
  "2 hours",
  "5 hours",
  "10 hours",
  "24 hours"
]

/**
 * Delivers what happens on the store to one destination, at least once. It throws if the options are wrong.
 *
 * ```ts
 * Notifications.layer({ name: "crm", link: consoleUrl, deliver: Notifications.webhook({ url, secret }) })
 * ```
 */
export const layer = <Type extends Notification["type"] = Notification["type"], R = never>(
  options: Options<Type, R>
): Layer.Layer<never, StoreError, AgentStore | R> => {
  // The store hands a destination only the types that it takes.
  const { name, types = noticeTypes, link, deliver, ...timing } = options as unknown as Options<Notification["type"], R>
  const refuse = (problem: string) => new DeclarationError("Notifications", problem)
  const millis = (option: string, input: Duration.Input) =>
    Duration.fromInput(input).pipe(
      Option.filter((duration) => Duration.isFinite(duration) && !Duration.isNegative(duration)),
      Option.map(Duration.toMillis),
      Option.getOrThrowWith(() => refuse(`${option} takes durations, such as "5 seconds".`))
    )

  if (!name) throw refuse("a destination needs a name.")
  const unknown = types.find((type) => !noticeTypes.includes(type))
  if (unknown !== undefined) throw refuse(`there is no type "${unknown}"; use one of ${noticeTypes.join(", ")}.`)
  if (typeof link !== "function" && !URL.canParse(link))
    throw refuse('link must be the console\'s whole address, such as "https://example.com/console", or a function.')

  const destination = {
    name,
    types,
    link: typeof link === "function" ? link : consoleLink(link),
    deliver,
    retries: (timing.retries ?? defaultRetries).map((wait) => millis("retries", wait)),
    timeout: millis("timeout", timing.timeout ?? "15 seconds")
  }
  return Layer.effectDiscard(
    Containment.use((containment) => (containment ? Effect.void : deliverForever(destination)))
  )
}

import type * as Effect from "effect/Effect"
import { inheriting, untrustedFrom } from "./internal/trust/labels.ts"

export type { Exposure, Origin, Source } from "./records/Exposure.ts"

/**
 * Says that the runs within an effect are given text that a third party wrote, such as a prompt made from an email.
 * Their writes then wait for a person, whose approval names this source.
 *
 * ```ts
 * Desk.handle(email.body).pipe(Trust.untrusted("incoming email"))
 * ```
 */
export const untrusted = (source: string): (<A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>) =>
  inheriting(untrustedFrom("input", source))

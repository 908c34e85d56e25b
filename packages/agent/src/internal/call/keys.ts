import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { Conflict } from "effect-spec-agents"
import type { RequestKey } from "#kernel"
import type { KeyRecord } from "../../records/Records.ts"
import { leaseMillis } from "../run/journal.ts"

const lifetime = Duration.toMillis("24 hours")

/** The record of a key whose request begins now. */
export const newKey = (key: RequestKey): Effect.Effect<KeyRecord> =>
  Effect.map(Clock.currentTimeMillis, (now) => ({ ...key, leaseUntil: now + leaseMillis, expiresAt: now + lifetime }))

export const requireSameRequest = (kept: KeyRecord, { fingerprint }: RequestKey): Effect.Effect<void, Conflict> =>
  kept.fingerprint === fingerprint
    ? Effect.void
    : new Conflict({ message: "This Idempotency-Key was used for another request. Give each request its own." })

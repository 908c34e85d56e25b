import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { StoreError } from "./Scoped.ts"

/** The tools that an agent has in one process. During a deploy, processes differ. */
export class Offer extends Schema.Opaque<Offer>()(
  Schema.Struct({
    agent: Schema.String,
    tools: Schema.Array(Schema.String),
    /** Those of them whose spec names approvers. */
    withApprovers: Schema.Array(Schema.String),
    /** What the names begin with of the tools that are known only in a run. */
    namespaces: Schema.Array(Schema.String)
  })
) {}

/** What the servers on a store offer. It belongs to no owner. */
export interface OfferRepository {
  /** Replaces what a server offers, until a time. It also forgets some servers whose time is over. */
  readonly announce: (server: string, offers: ReadonlyArray<Offer>, until: number) => Effect.Effect<void, StoreError>
  /** The offers of all servers whose time is not over. */
  readonly current: Effect.Effect<ReadonlyArray<Offer>, StoreError>
}

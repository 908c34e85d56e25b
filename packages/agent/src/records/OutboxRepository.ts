import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { NotFound, PageSource } from "effect-spec-agents"
import { Notice } from "./Notice.ts"
import type { Scoped, StoreError } from "./Scoped.ts"
import { Time } from "./Time.ts"

/** A notice on its way to one destination. It is deleted once it has arrived. */
export class Delivery extends Schema.Opaque<Delivery>()(
  Schema.Struct({
    id: Schema.String,
    destination: Schema.String,
    notice: Notice,
    /** How often it was taken since it was added or revived. */
    attempts: Schema.Int,
    /** When it is next tried. One without is dead. */
    dueAt: Schema.optionalKey(Time),
    /** Why the last attempt failed. */
    error: Schema.optionalKey(Schema.String),
    createdAt: Time
  })
) {}

export interface DeliveryFilter {
  readonly status?: "pending" | "dead" | undefined
  readonly destination?: string | undefined
}

type Stored<A> = Effect.Effect<A, StoreError>

/**
 * The other repositories add a notice in the statement or transaction that causes it. It becomes one delivery for each
 * destination that takes its type, so with no destination nothing is stored. A run that has a `master` ends unnoticed.
 */
export interface OutboxRepository {
  /** Makes a destination take these types from every process on the store, until a time. */
  readonly subscribe: (destination: string, types: ReadonlyArray<Notice["type"]>, until: number) => Stored<void>
  /** Adds a notice, in the transaction under way if there is one. */
  readonly add: (notice: Notice) => Stored<void>
  /**
   * Takes anyone's deliveries that are due, longest due first, and puts them off until a time. Of several takers at
   * once, one gets each. Its cost does not grow with those that are not due.
   */
  readonly take: (destination: string, limit: number, until: number) => Stored<ReadonlyArray<Delivery>>
  readonly delivered: (id: string) => Stored<void>
  /** Records a failure, unless the delivery has been taken again. Without `dueAt` it is dead. */
  readonly failed: (taken: Pick<Delivery, "id" | "attempts">, error: string, dueAt: number | undefined) => Stored<void>
  /** Those of the principal's tenant, oldest first. The caller decides who may see them. */
  readonly list: (filter: DeliveryFilter) => Scoped<PageSource<Delivery, StoreError>>
  /** Makes one of the principal's tenant due now, with all its attempts before it. */
  readonly revive: (id: string) => Scoped<Delivery, NotFound>
}

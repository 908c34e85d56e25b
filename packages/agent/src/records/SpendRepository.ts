import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import type { PageSource } from "effect-spec-agents"
import { Usage } from "effect-spec-agents/tools"
import type { Notice } from "./Notice.ts"
import type { Owner } from "./Records.ts"
import type { Scoped, StoreError } from "./Scoped.ts"
import { Time } from "./Time.ts"

/** What one attempt at a model call cost. It outlives its conversation. */
export class Spend extends Schema.Opaque<Spend>()(
  Schema.Struct({
    id: Schema.String,
    runId: Schema.String,
    agent: Schema.String,
    /** The step that it was for. One that was tried again, or began with a summary, has several calls. */
    step: Schema.Int,
    provider: Schema.String,
    model: Schema.String,
    /** Whose figures these are: an upper estimate for a call under way, ours where the provider gave none, or its own. */
    status: Schema.Literals(["reserved", "estimated", "reported"]),
    usage: Usage,
    /** `null` if the model has no price. */
    usd: Schema.NullOr(Schema.Finite),
    createdAt: Time
  })
) {}

/** Where one budget's use is counted, for one subject and period. Its amounts are whole numbers. */
export interface Account {
  readonly id: string
  /** Whose data it is. `id` is `""` where several principals share it, and `tenantId` too where everyone does. */
  readonly owner: Owner
}

/** An amount to take from an account, unless that would take it past `limit`. */
export interface Hold {
  readonly account: Account
  readonly amount: number
  readonly limit: number
}

export interface Balance {
  /** With what is reserved. */
  readonly used: number
  readonly reserved: number
}

/** The accounts that one budget has for the people of a tenant, in one period. Only the middle of their ids differs. */
export interface PersonalAccounts {
  readonly idStart: string
  readonly idEnd: string
  readonly limit: number
}

/** How one person's account stands. */
export interface Standing {
  readonly ownerId: string
  /** With what is reserved. */
  readonly used: number
  /** Whether this limit has refused a call. */
  readonly isReached: boolean
}

export const SpendDimension = Schema.Literals(["day", "model", "agent", "run", "principal"])
export type SpendDimension = typeof SpendDimension.Type

export interface SpendQuery {
  /** What to group by. With nothing, there is one total, unless nothing was spent. */
  readonly by?: ReadonlyArray<SpendDimension> | undefined
  /** The principal's own unless set. */
  readonly scope?: "own" | "tenant" | undefined
  /** From this time on, in milliseconds. */
  readonly since?: number | undefined
  /** Up to this time, and without it. */
  readonly until?: number | undefined
}

/** A sum of calls, with the dimensions that were asked for. A day is `YYYY-MM-DD` in UTC, a model `provider:model`. */
export class SpendTotal extends Schema.Opaque<SpendTotal>()(
  Schema.Struct({
    ...Struct.Record(SpendDimension.literals, Schema.optionalKey(Schema.String)),
    calls: Schema.Int,
    /** The calls that `usd` leaves out, since their model has no price. */
    unpricedCalls: Schema.Int,
    usage: Usage,
    usd: Schema.Finite
  })
) {}

export interface SpendRepository {
  /** Adds a call that no budget covers, unless its run has a call of that id. */
  readonly record: (spend: Spend) => Scoped<void>
  /**
   * Adds a call and takes its holds, each from another account, all or none. It gives the ids of the accounts that
   * have too little left, so none on success.
   */
  readonly reserve: (spend: Spend, holds: ReadonlyArray<Hold>) => Scoped<ReadonlyArray<string>>
  /** Puts a notice in the outbox, unless it has been said that this account reached this limit. */
  readonly reached: (hold: Hold, notice: Notice) => Scoped<void>
  /** Replaces a reserved call's figures, and adds to each account, by id, what the call took beyond its hold. */
  readonly settle: (spend: Spend, differences: ReadonlyMap<string, number>) => Scoped<void>
  /** Makes a run's reserved calls `estimated`, at what they reserved. A late `settle` still corrects them. */
  readonly recover: (runId: string) => Scoped<void>
  /** The caller decides who may see it. */
  readonly balance: (accountId: string) => Scoped<Balance>
  /** The first `count` in the principal's tenant: those that reached the limit, then by use. The caller decides who may see them. */
  readonly fullest: (accounts: PersonalAccounts, count: number) => Scoped<ReadonlyArray<Standing>>
  /** The calls of the principal's own run, in the order made. */
  readonly ofRun: (runId: string) => Scoped<ReadonlyArray<Spend>>
  /** Sums the calls that are not `reserved`, ordered by the dimensions. The caller decides who may see the tenant's. */
  readonly totals: (query: SpendQuery) => Scoped<PageSource<SpendTotal, StoreError>>
}

import * as Context from "effect/Context"
import type { Master } from "../../records/Records.ts"

/** What tells a repeated start of a run from a new one: a caller's `Idempotency-Key`, or the id that the run gets. */
export type Identity =
  | { readonly key: string; readonly id?: never; readonly master?: never }
  | { readonly id: string; readonly key?: never; readonly master?: Master }

export const CurrentIdentity: Context.Reference<Identity | undefined> = Context.Reference<Identity | undefined>(
  "effect-spec-agents/RunIdentity",
  { defaultValue: () => undefined }
)

import * as Context from "effect/Context"

/** What tells a repeated start of a run from a new one: a caller's `Idempotency-Key`, or the id that the run gets. */
export type Identity = { readonly key: string; readonly id?: never } | { readonly id: string; readonly key?: never }

export const CurrentIdentity: Context.Reference<Identity | undefined> = Context.Reference<Identity | undefined>(
  "effect-spec-agents/RunIdentity",
  { defaultValue: () => undefined }
)

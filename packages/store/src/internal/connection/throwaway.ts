import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import type { SqlClient } from "effect/sql/SqlClient"
import type { StoreError } from "effect-spec-agents/agent"
import type { Lifeline } from "./lifeline.ts"

export type Driver = Layer.Layer<SqlClient | Lifeline, StoreError>

/** Set in an eval's trial: the database that every store opens in place of its own. */
export const Throwaway: Context.Reference<Driver | undefined> = Context.Reference<Driver | undefined>(
  "effect-spec-agents/Throwaway",
  { defaultValue: () => undefined }
)

/** A small pool, since many throwaway databases are open at once. */
export const layerSmallPool = (url: string): Driver =>
  Layer.unwrap(
    Effect.promise(async () => (await import("./postgres.ts")).layerPool(Redacted.make(url), { maxConnections: 5 }))
  )

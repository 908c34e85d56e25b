import type * as Layer from "effect/Layer"
import type { SqlClient } from "effect/sql/SqlClient"
import type { StoreError } from "effect-spec-agents/agent"

/** PGlite's client. Only a store in a folder loads the native module that locks it. */
export const load = async (dataDir: string | undefined): Promise<Layer.Layer<SqlClient, StoreError>> =>
  dataDir === undefined
    ? (await import("./pglite.ts")).layerInMemory()
    : (await import("./dataFolder.ts")).layerInFolder(dataDir)

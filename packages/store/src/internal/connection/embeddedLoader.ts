import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { SqlClient } from "effect/sql/SqlClient"
import { StoreError } from "effect-spec-agents/agent"

export type Load = (
  dataDir: string | undefined,
  throwaway?: { readonly dump: Blob | undefined }
) => Promise<Layer.Layer<SqlClient, StoreError>>

// PGlite reads its WebAssembly from beside its own files, so it cannot work from inside a bundle, and an app on
// PostgreSQL has no use for it. So bundlers must not follow this import, and Node finds it in node_modules.
const unbundled = (name: string): Promise<{ readonly load: Load }> =>
  import(/* webpackIgnore: true */ /* turbopackIgnore: true */ /* @vite-ignore */ name)

const message =
  "The embedded store did not load. A bundle does not include it, so keep effect-spec-agents in node_modules beside the bundle, or set DATABASE_URL to use PostgreSQL."

/** The embedded store's client, in a folder or else in memory. */
export const loadEmbedded: Load = (dataDir, throwaway) =>
  unbundled("effect-spec-agents/internal/embedded")
    .then(({ load }) => load(dataDir, throwaway))
    .catch((cause) => Layer.effect(SqlClient, Effect.fail(new StoreError({ message: `${message} (${cause})`, cause }))))

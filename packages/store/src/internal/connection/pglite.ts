import { closeSync } from "node:fs"
import * as PgliteClient from "@effect/sql-pglite/PgliteClient"
import { type Extension, PGlite, type PGliteOptions, types } from "@electric-sql/pglite"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Reactivity from "effect/reactivity/Reactivity"
import type { Scope } from "effect/Scope"
import { SqlClient } from "effect/sql/SqlClient"
import { StoreError } from "effect-spec-agents/agent"
import { explain } from "../query/failure.ts"

/** The values that `@effect/sql-pg` gives, so that an app's SQL behaves alike on both. */
const parsers = {
  [types.INT8]: (text: string) => BigInt(text),
  [types.DATE]: (text: string) => text,
  [types.TIMESTAMP]: (text: string) => new Date(`${text.replace(" ", "T")}Z`)
}

/** With the code by which the driver knows a lost connection: a commit that meets it may have gone through. */
const stopped = () =>
  Object.assign(new Error("The embedded store has stopped, as it must when its disk is full"), { code: "08006" })

/** A PGlite that refuses to go on once PostgreSQL has aborted. The plain one would loop for ever. */
export class Database extends PGlite {
  hasAborted = false
  /** The files that it has open. */
  #files = (): ReadonlyArray<{ readonly nfd?: number } | null> => []

  constructor(options: PGliteOptions) {
    const watch: Extension = {
      name: "watch",
      setup: async (_, given) => {
        const noteFiles = ({ FS }: { readonly FS: { readonly streams: [] } }) => (this.#files = () => FS.streams)
        const onAbort = () => (this.hasAborted = true)
        return { emscriptenOpts: { ...given, onAbort, preRun: [...given.preRun, noteFiles] } }
      }
    }
    super({ ...options, parsers, extensions: { ...options.extensions, watch } })
  }

  override execProtocolRawSync(message: Uint8Array): Uint8Array {
    const reply = this.hasAborted ? undefined : super.execProtocolRawSync(message)
    if (!reply || this.hasAborted) throw stopped()
    return reply
  }

  /** One that has aborted, or never started, is left as a crash leaves it. */
  override async close(): Promise<void> {
    if (this.ready && !this.hasAborted) return super.close()
    for (const fd of new Set(this.#files().flatMap((file) => file?.nfd ?? []))) closeSync(fd)
  }
}

/** Starts PGlite. Neither the start nor the close can be cut short, so its files are never in use past the scope. */
export const start = (
  options: PGliteOptions,
  Kind: typeof Database = Database
): Effect.Effect<Database, unknown, Scope> =>
  Effect.acquireRelease(
    Effect.sync(() => new Kind(options)),
    (database) => Effect.promise(() => database.close())
  ).pipe(
    Effect.tap((database) => Effect.tryPromise(() => database.waitReady)),
    Effect.uninterruptible
  )

/** The client of a database. `cure` is what to say if it does not start. */
export const layerClient = (
  client: Effect.Effect<SqlClient, unknown, Scope | Reactivity.Reactivity>,
  cure: string
): Layer.Layer<SqlClient, StoreError> =>
  Layer.effect(
    SqlClient,
    Effect.mapError(client, (cause) =>
      cause instanceof StoreError
        ? cause
        : new StoreError({ message: `The embedded store could not start: ${explain(cause)}. ${cure}`, cause })
    )
  ).pipe(Layer.provide(Reactivity.layer))

/** A database that lasts as long as the Layer. */
export const layerInMemory = (options: PGliteOptions = {}): Layer.Layer<SqlClient, StoreError> =>
  layerClient(
    Effect.logInfo("Starting the embedded store in memory. This takes a while.").pipe(
      Effect.andThen(start(options)),
      Effect.flatMap((liveClient) => PgliteClient.fromClient({ liveClient }))
    ),
    "It needs about 1 GB of memory; PostgreSQL at DATABASE_URL does not."
  )

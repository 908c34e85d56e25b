import type * as Fs from "node:fs/promises"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { attempt } from "#kernel"
import { StoreError } from "./records/Scoped.ts"

/** Where a store keeps the bytes of attachments. A key is 64 hex digits, and stands for one owner's one content. */
export interface Blobs {
  /** The bytes must outlast a crash once it has succeeded. One key is never put twice at once. */
  readonly put: (key: string, bytes: Uint8Array) => Effect.Effect<void, StoreError>
  readonly get: (key: string) => Effect.Effect<Uint8Array | undefined, StoreError>
  /** A key that is not there is no failure. */
  readonly remove: (key: string) => Effect.Effect<void, StoreError>
}

type Files = typeof Fs

const sync = async (files: Files, path: string) => {
  const handle = await files.open(path, "r")
  await handle.sync().finally(() => handle.close())
}

const folder = (path: string): Blobs => {
  const onFile = <A>(key: string, operation: (files: Files, file: string, shelf: string) => Promise<A>) =>
    Effect.tryPromise({
      try: async () => {
        if (!/^[0-9a-f]{64}$/.test(key)) throw new RangeError("a key is 64 hex digits")
        const shelf = `${path}/${key.slice(0, 2)}`
        return operation(await import("node:fs/promises"), `${shelf}/${key}`, shelf)
      },
      catch: (cause) =>
        new StoreError({
          message: `The attachments' folder ${path} could not be used: ${(cause as Error).message}. It needs free space, and the right to write there.`,
          cause
        })
      // The caller's lock on the key must outlast the work.
    }).pipe(Effect.uninterruptible)

  return {
    // No attachment names a key until this has succeeded, so nobody reads half a file.
    put: (key, bytes) =>
      onFile(key, async (files, file, shelf) => {
        await files.mkdir(shelf, { recursive: true, mode: 0o700 })
        await files.writeFile(file, bytes, { mode: 0o600, flush: true })
        // Windows cannot sync a folder.
        if (process.platform !== "win32") await Promise.all([sync(files, shelf), sync(files, path)])
      }),
    get: (key) =>
      onFile(key, (files, file) =>
        files
          .readFile(file)
          .catch((error) =>
            Predicate.hasProperty(error, "code") && error.code === "ENOENT" ? undefined : Promise.reject(error)
          )
      ),
    remove: (key) => onFile(key, (files, file) => files.rm(file, { force: true }))
  }
}

/** The same three operations as `async` functions. */
type AsyncBlobs = {
  readonly put: (key: string, bytes: Uint8Array) => PromiseLike<unknown>
  readonly get: (key: string) => PromiseLike<Uint8Array | undefined>
  readonly remove: (key: string) => PromiseLike<unknown>
}

const make = (blobs: AsyncBlobs): Blobs => {
  const run = <A>(operation: () => PromiseLike<A>) =>
    attempt(operation).pipe(
      Effect.mapError((cause) => new StoreError({ message: "The attachments' blobs could not be reached.", cause })),
      Effect.uninterruptible
    )
  return {
    put: (key, bytes) => run(() => blobs.put(key, bytes)),
    get: (key) => run(() => blobs.get(key)),
    remove: (key) => run(() => blobs.remove(key))
  }
}

export const Blobs: {
  /** Blobs in a place of your own, such as an object store. */
  readonly make: (blobs: AsyncBlobs) => Blobs
  /** Blobs as files that only this user may read. Every process of the app must see the same folder. */
  readonly folder: (path: string) => Blobs
} = { folder, make }

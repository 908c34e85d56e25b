import * as Fs from "node:fs"
import * as Path from "node:path"
import { type Extension, PGlite } from "@electric-sql/pglite"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type { SqlClient } from "effect/sql/SqlClient"
import { StoreError } from "effect-spec-agents/agent"
import { tryLock } from "fs-native-extensions"
import { layerClient, start } from "./pglite.ts"
import { restartingClient } from "./restarting.ts"

// The folder holds `postgres/`, which is the database, `lock`, and `unfinished` for as long as a first start lasts.

const syncOpenFile = (fd: number): void => {
  // Windows cannot sync a folder.
  if (process.platform !== "win32" || Fs.fstatSync(fd).isFile()) Fs.fsyncSync(fd)
}

const syncPath = (path: string): void => {
  const fd = Fs.openSync(path, Fs.statSync(path).isFile() ? "r+" : "r")
  try {
    syncOpenFile(fd)
  } finally {
    Fs.closeSync(fd)
  }
}

/** The part of Emscripten's file system for Node that PGlite runs on. */
interface NodeFs {
  readonly stream_ops: { fsync?: (stream: { readonly nfd: number }) => number }
  /** Turns Node's errors into the ones that PostgreSQL understands. */
  readonly tryFSOperation: (operation: () => void) => void
}

/** That file system ignores `fsync`. This passes it on. */
const fsync: Extension = {
  name: "fsync",
  setup: async (_, options) => {
    const install = ({ NODEFS }: { readonly NODEFS: NodeFs }) => {
      NODEFS.stream_ops.fsync = ({ nfd }) => {
        NODEFS.tryFSOperation(() => syncOpenFile(nfd))
        return 0
      }
    }
    return { emscriptenOpts: { ...options, preRun: [...options.preRun, install] } }
  }
}

// `-F` switches syncing off, and the default method, `fdatasync`, never reaches the file system.
const startParams = [...PGlite.defaultStartParams.filter((param) => param !== "-F"), "-c", "wal_sync_method=fsync"]

/** The system drops this lock with the process, so a crash leaves nothing to clean up. */
const lock = Effect.fnUntraced(function* (folder: string) {
  const fd = yield* Effect.acquireRelease(
    Effect.try(() => Fs.openSync(Path.join(folder, "lock"), "a")),
    (fd) => Effect.sync(() => Fs.closeSync(fd))
  )
  if (yield* Effect.try(() => tryLock(fd))) return
  return yield* new StoreError({
    message: `The embedded store in ${folder} is already open, in another process or another Layer of this one. Stop that one, or give this one its own DATA_DIR, or set DATABASE_URL to share a PostgreSQL database.`
  })
})

const startIn = (folder: string) =>
  start({ dataDir: Path.join(folder, "postgres"), startParams, extensions: { fsync } })

const open = Effect.fnUntraced(function* (folder: string) {
  const database = Path.join(folder, "postgres")
  const unfinished = Path.join(folder, "unfinished")

  if (Fs.existsSync(database) && !Fs.existsSync(unfinished)) {
    yield* Effect.logInfo(`Starting the embedded store in ${folder}.`)
    return yield* startIn(folder)
  }

  yield* Effect.logInfo(`Starting a new embedded store in ${folder}. The first start takes a while.`)
  yield* Effect.try(() => {
    Fs.writeFileSync(unfinished, "")
    syncPath(folder)
    // What a killed first start left has never held a commit.
    Fs.rmSync(database, { recursive: true, force: true })
    Fs.mkdirSync(database, { mode: 0o700 })
  })
  const pglite = yield* startIn(folder)
  yield* Effect.try(() => {
    // PGlite copies a new database into place without syncing it.
    const files = Fs.readdirSync(database, { recursive: true, encoding: "utf8" })
    for (const file of [...files, "."]) syncPath(Path.join(database, file))
    Fs.rmSync(unfinished)
    syncPath(folder)
  })
  return pglite
})

/** Two files of PostgreSQL's log. A start with less room would only abort again, and takes far longer than this does. */
const roomToRestart = 32 * 1024 * 1024

const requireRoom = (folder: string) =>
  Effect.try(() => {
    const trial = Path.join(folder, "room")
    try {
      Fs.writeFileSync(trial, new Uint8Array(roomToRestart))
    } finally {
      Fs.rmSync(trial, { force: true })
    }
  })

/** A database in a folder that only this Layer has open, with every commit on disk before it returns. */
export const layerInFolder = (dataDir: string): Layer.Layer<SqlClient, StoreError> => {
  const folder = Path.resolve(dataDir)
  return layerClient(
    Effect.try(() => Fs.mkdirSync(folder, { recursive: true })).pipe(
      Effect.andThen(lock(folder)),
      Effect.andThen(restartingClient(open(folder), Effect.andThen(requireRoom(folder), startIn(folder))))
    ),
    `Check that ${folder} is a folder that this process may write to, that its disk has room and that its files are whole, or choose another with DATA_DIR.`
  )
}

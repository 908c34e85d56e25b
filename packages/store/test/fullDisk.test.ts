import Fs from "node:fs"
import { tmpdir } from "node:os"
import * as Path from "node:path"
import { expect, it, vi } from "@effect/vitest"
import { PGlite } from "@electric-sql/pglite"
import { Cause, Effect, Exit, Logger, Schedule } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Transactor } from "effect-spec-agents"
import { AgentStore } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { snapshot } from "./databases.ts"

/** Until the scope closes, this process's writes to files fail as they do on a full disk. */
const fillDisk = Effect.acquireRelease(
  Effect.sync(() =>
    vi.spyOn(Fs, "writeSync").mockImplementation(() => {
      throw Object.assign(new Error("ENOSPC: no space left on device, write"), { code: "ENOSPC" })
    })
  ),
  (spy) => Effect.sync(() => spy.mockRestore())
)

const openFiles = () =>
  Fs.readdirSync("/proc/self/fd")
    .map((fd) => `/proc/self/fd/${fd}`)
    .filter((link) => Fs.existsSync(link))
    .map((link) => Fs.readlinkSync(link))

const run = (text: string) => SqlClient.use((sql) => sql.unsafe(text))
const note = (text: string) => run(`insert into notes values ('${text}')`)
const notes = Effect.map(run("select body from notes"), (rows) => rows.map(({ body }) => body))
const failureOf = <R>(effect: Effect.Effect<unknown, unknown, R>) =>
  Effect.map(Effect.flip(Effect.sandbox(effect)), Cause.squash)

it.live(
  "on a full disk the embedded store fails, closes if asked, and goes on with every commit once there is room",
  () =>
    Effect.gen(function* () {
      const dataDir = Fs.mkdtempSync(Path.join(tmpdir(), "full-disk-"))
      yield* Effect.addFinalizer(() => Effect.sync(() => Fs.rmSync(dataDir, { recursive: true })))
      const loadDataDir = yield* snapshot
      yield* Effect.promise(async () => (await PGlite.create(Path.join(dataDir, "postgres"), { loadDataDir })).close())

      yield* Effect.gen(function* () {
        const [{ transact }, { ping }] = [yield* Transactor, yield* AgentStore]
        yield* Effect.andThen(run("create table notes (body text)"), note("kept"))

        yield* Effect.scoped(
          Effect.gen(function* () {
            yield* fillDisk
            expect((yield* failureOf(transact(note("lost")))).reason._tag).toBe("ConnectionError")
            expect((yield* Effect.flip(ping)).message).toMatch(/no space left.*Free some disk space/)
          })
        )
        yield* Effect.retry(ping, Schedule.spaced(100))
        yield* note("later")

        // The disk is full for one statement, whose error the transaction swallows.
        const flush = Effect.scoped(Effect.andThen(fillDisk, Effect.ignore(run("select pg_switch_wal()"))))
        const halves = transact(Effect.all([note("first half"), flush, note("second half")]))
        expect(Exit.isFailure(yield* Effect.exit(halves))).toBe(true)
        expect(yield* notes).toEqual(["kept", "later"])

        yield* Effect.scoped(Effect.andThen(fillDisk, Effect.flip(note("lost at the end"))))
      }).pipe(Effect.provide(Store.layerEmbedded({ dataDir })))

      if (process.platform === "linux") expect(openFiles().filter((file) => file.startsWith(dataDir))).toEqual([])
      expect(yield* Effect.provide(notes, Store.layerEmbedded({ dataDir }))).toEqual(["kept", "later"])
    }).pipe(Effect.provide(Logger.layer([])))
)

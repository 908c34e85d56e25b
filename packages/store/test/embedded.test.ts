import { spawn } from "node:child_process"
import { once } from "node:events"
import * as Fs from "node:fs"
import { tmpdir } from "node:os"
import * as Path from "node:path"
import { createInterface } from "node:readline"
import { afterAll, describe, expect, it } from "@effect/vitest"
import { ConfigProvider, Effect, Layer, References } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { AgentStore } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { built } from "../../testing/test/built.ts"
import { all, as, started } from "./fixtures.ts"

const root = Fs.realpathSync(Fs.mkdtempSync(Path.join(tmpdir(), "embedded-")))
const dataDir = Path.join(root, ".data")
const program = "packages/store/test/writer.ts"
const { argsOf } = await built(program, "packages/store/test/fixtures.ts")

afterAll(() => Fs.rmSync(root, { recursive: true }))

const quiet = Effect.provideService(References.MinimumLogLevel, "Warn")

/** Starts `writer.ts` in `root`, where it chooses `.data` unless told otherwise. */
const writer = Effect.fnUntraced(function* (DATA_DIR = "") {
  const child = spawn(process.execPath, argsOf(program), {
    cwd: root,
    env: { DATABASE_URL: "", DATA_DIR },
    stdio: ["ignore", "pipe", "inherit"]
  })
  const lines: Array<string> = []
  const output = createInterface(child.stdout).on("line", (line) => lines.push(line))
  const closed = once(child, "close")
  const kill = Effect.promise(() => (child.kill("SIGKILL"), closed))
  yield* Effect.addFinalizer(() => kill)
  const until = (text: string) =>
    Effect.promise(async () => {
      while (!lines.some((line) => line.includes(text))) {
        const ended = await Promise.race([once(output, "line").then(() => false), closed.then(() => true)])
        if (ended) throw new Error(`The writer ended before "${text}":\n${lines.join("\n")}`)
      }
    })
  return { lines, kill, until, ended: Effect.promise(() => closed) }
})

// A first start is slow, so these follow one folder through its life.
describe("a folder", () => {
  let reported: Array<string> = []

  it.live("says that its first start takes a while before it has made anything, and may be killed then", () =>
    Effect.gen(function* () {
      const { kill, lines, until } = yield* writer()
      yield* until("Info")
      expect(lines).toEqual([`Info: Starting a new embedded store in ${dataDir}. The first start takes a while.`])
      const version = Path.join(dataDir, "postgres", "PG_VERSION")
      expect(Fs.existsSync(version)).toBe(false)
      // From this file on, PGlite takes the folder for a whole database.
      while (!Fs.existsSync(version)) yield* Effect.sleep(1)
      yield* kill
      Fs.rmSync(Path.join(dataDir, "postgres", "global"), { recursive: true, force: true })
      expect(Fs.existsSync(Path.join(dataDir, "unfinished"))).toBe(true)
    })
  )

  it.live("starts properly after that, and refuses this process while another has it", () =>
    Effect.gen(function* () {
      const { kill, lines, until } = yield* writer()
      yield* until("committed 30 ")
      const refusal = yield* Effect.flip(Layer.build(Store.layerEmbedded({ dataDir })))
      expect(refusal.message).toMatch(/already open.*DATA_DIR.*DATABASE_URL/)
      yield* kill
      reported = lines.filter((line) => line.startsWith("committed"))
    })
  )

  it("syncs each commit before it returns", () => {
    expect(reported.length).toBeGreaterThan(0)
    expect(reported.filter((line) => line.endsWith("with 0 syncs"))).toEqual([])
  })

  it.live("holds every commit after kill -9, each with the app's write", () =>
    Effect.gen(function* () {
      const sql = yield* SqlClient
      const { conversations } = yield* AgentStore
      const { count, slice } = yield* conversations.messages("chat")
      const messages = yield* slice({ offset: 1, limit: yield* count, ordering: [] })
      expect(messages.length).toBeGreaterThanOrEqual(reported.length)
      expect(yield* sql`select seq from refunds order by seq`).toEqual(messages.map(({ seq }) => ({ seq })))
    }).pipe(as({ id: "ada" }), Effect.provide(Store.layerEmbedded({ dataDir })), quiet)
  )

  it.live("refuses a second Layer and a second process, and opens again once it is closed", () =>
    Effect.gen(function* () {
      yield* Effect.gen(function* () {
        const refusal = yield* Effect.flip(Effect.scoped(Layer.build(Store.layerEmbedded({ dataDir }))))
        expect(refusal.message).toContain(`${dataDir} is already open`)
        const { ended, lines } = yield* writer()
        yield* ended
        expect(lines).toEqual([`StoreError: ${refusal.message}`])
        yield* started()
      }).pipe(Effect.provide(Store.layerEmbedded({ dataDir })))

      expect(Fs.existsSync(Path.join(dataDir, "postgres", "postmaster.pid"))).toBe(false)
      const env = { NODE_ENV: "production", DATA_DIR: dataDir }
      const listed = yield* AgentStore.use(({ conversations }) => all(conversations.list)).pipe(
        Effect.provide(
          Layer.provide(Store.layerConfig({ migrate: false }), ConfigProvider.layer(ConfigProvider.fromEnv({ env })))
        )
      )
      expect(listed).toMatchObject([{ id: "chat" }])
    }).pipe(as({ id: "grace" }), quiet)
  )
})

it.live("a folder that cannot be made is an error that names it", () =>
  Effect.gen(function* () {
    const file = Path.join(root, "file")
    Fs.writeFileSync(file, "")
    const error = yield* Effect.flip(Layer.build(Store.layerEmbedded({ dataDir: file })))
    expect(error.message).toContain(`Check that ${file} is a folder`)
  })
)

it.live("missing parent folders are created", () =>
  Effect.gen(function* () {
    const { until } = yield* writer("var/lib/desk")
    yield* until("Starting a new embedded store")
    expect(Fs.readdirSync(Path.join(root, "var/lib/desk"))).toContain("lock")
  })
)

import { spawn } from "node:child_process"
import { once } from "node:events"
import * as Fs from "node:fs"
import { tmpdir } from "node:os"
import * as Path from "node:path"
import { createInterface } from "node:readline"
import { PGlite } from "@electric-sql/pglite"
import { Effect } from "effect"
import { expect, it, onTestFinished, vi } from "vitest"
import { serverUrl, snapshot, throwawayUrl } from "../../store/test/databases.ts"
import { built } from "../../testing/test/built.ts"
import { freePort } from "./freePort.ts"

const program = "packages/workflows/test/node.ts"
const { argsOf } = await built(program)

// Two processes start in each test, which a busy machine makes many times slower.
vi.setConfig({ testTimeout: 600_000 })

const launch = (env: Record<string, string>) => {
  const child = spawn(process.execPath, argsOf(program), {
    env: { PATH: process.env.PATH, ...env },
    stdio: ["pipe", "pipe", "inherit"]
  })
  const [lines, output, closed] = [[] as Array<string>, createInterface(child.stdout), once(child, "close")]
  output.on("line", (line) => lines.push(line))
  const kill = async () => void (child.kill("SIGKILL"), await closed)
  onTestFinished(kill)
  const says = async (start: string) => {
    const early = closed.then(() => "closed")
    while (!lines.some((line) => line.startsWith(start))) {
      if ((await Promise.race([once(output, "line"), early])) === "closed") throw new Error(lines.join("\n"))
    }
    return lines.find((line) => line.startsWith(start))
  }
  const paidFor = () => lines.filter((line) => /^(asked|paid)/.test(line)).toSorted()
  return { says, kill, paidFor, goOn: () => child.stdin.write("\n") }
}

/** Kills the first process in the middle of a model call. The second has loaded by then, and opens the store after it. */
const takeOver = async (firstEnv: Record<string, string>, secondEnv: Record<string, string>) => {
  const first = launch({ ...firstEnv, START: "1", HANG: "b+", ORDER: "abc" })
  const second = launch({ ...secondEnv, ORDER: "cba" })
  await first.says("finished 5")
  await first.says("asked b+")
  await first.kill()
  second.goOn()
  expect(await second.says("result")).toBe(result)
  await second.kill()
  expect([first.paidFor(), second.paidFor()]).toEqual([before, after])
}

const result = `result ${JSON.stringify(["a++", "b++", "c++", "word", "pay+"])}`
const before = ["a", "a+", "b", "b+", "c", "c+"].map((prompt) => `asked ${prompt}`)
const after = ["asked b+", "asked pay", "asked pay", "paid"]

// It needs no server, but is too slow for every run of the suite.
it.runIf(serverUrl)("pays for no finished call again after kill -9 on the embedded store", async () => {
  const DATA_DIR = Fs.mkdtempSync(Path.join(tmpdir(), "workflows-"))
  onTestFinished(() => Fs.rmSync(DATA_DIR, { recursive: true }))
  await (await PGlite.create(DATA_DIR, { loadDataDir: await Effect.runPromise(snapshot) })).close()
  await takeOver({ DATA_DIR }, { DATA_DIR })
})

it.runIf(serverUrl)("goes on at another runner when the one that works on it is killed", () =>
  Effect.flatMap(throwawayUrl, (DATABASE_URL) =>
    Effect.promise(async () => {
      const [first, second] = await Promise.all([freePort(), freePort()])
      await takeOver({ DATABASE_URL, CLUSTER: first }, { DATABASE_URL, CLUSTER: second })
    })
  ).pipe(Effect.scoped, Effect.runPromise)
)

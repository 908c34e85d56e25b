import { spawn } from "node:child_process"
import { once } from "node:events"
import * as Fs from "node:fs"
import { createServer } from "node:net"
import { tmpdir } from "node:os"
import * as Path from "node:path"
import { createInterface } from "node:readline"
import { PGlite } from "@electric-sql/pglite"
import { Effect } from "effect"
import { expect, it, onTestFinished } from "vitest"
import { serverUrl, snapshot, throwawayUrl } from "../../store/test/databases.ts"

const launch = (env: Record<string, string>) => {
  const child = spawn(
    process.execPath,
    ["--import", "tsx", "-C", "spec-agents-source", Path.join(import.meta.dirname, "node.ts")],
    {
      env: { PATH: process.env.PATH, ...env },
      stdio: ["pipe", "pipe", "inherit"]
    }
  )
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
  return { says, kill, paidFor, attend: () => child.stdin.write("\n") }
}

const result = `result ${JSON.stringify(["a++", "b++", "c++", "word", "pay+"])}`
const before = ["a", "a+", "b", "b+", "c", "c+"].map((prompt) => `asked ${prompt}`)
const after = ["asked b+", "asked pay", "asked pay", "paid"]

// It needs no server, but is too slow for every run of the suite.
it.runIf(serverUrl)("pays for no finished call again after kill -9 on the embedded store", async () => {
  const DATA_DIR = Fs.mkdtempSync(Path.join(tmpdir(), "workflows-"))
  onTestFinished(() => Fs.rmSync(DATA_DIR, { recursive: true }))
  await (await PGlite.create(DATA_DIR, { loadDataDir: await Effect.runPromise(snapshot) })).close()

  const first = launch({ DATA_DIR, START: "1", HANG: "b+", ORDER: "abc" })
  await first.says("finished 5")
  await first.says("asked b+")
  await first.kill()
  const second = launch({ DATA_DIR, ORDER: "cba" })
  second.attend()
  expect(await second.says("result")).toBe(result)
  expect([first.paidFor(), second.paidFor()]).toEqual([before, after])
})

const freePort = async () => {
  const server = createServer().listen(0, "127.0.0.1")
  await once(server, "listening")
  const { port } = server.address() as { port: number }
  await once(server.close(), "close")
  return String(port)
}

it.runIf(serverUrl)("goes on at another runner when the one that works on it is killed", () =>
  Effect.flatMap(throwawayUrl, (DATABASE_URL) =>
    Effect.promise(async () => {
      const first = launch({ DATABASE_URL, CLUSTER: await freePort(), START: "1", HANG: "b+" })
      await first.says("finished 5")
      await first.says("asked b+")
      const second = launch({ DATABASE_URL, CLUSTER: await freePort(), ORDER: "cba" })
      await second.says("ready")
      await first.kill()
      second.attend()
      expect(await second.says("result")).toBe(result)
      expect([first.paidFor(), second.paidFor()]).toEqual([before, after])
      await second.kill()
    })
  ).pipe(Effect.scoped, Effect.runPromise)
)

it.runIf(serverUrl)("takes an answer and an approval at either of two live runners, and works once", () =>
  Effect.flatMap(throwawayUrl, (DATABASE_URL) =>
    Effect.promise(async () => {
      const first = launch({ DATABASE_URL, CLUSTER: await freePort(), START: "1" })
      const second = launch({ DATABASE_URL, CLUSTER: await freePort() })
      await first.says("finished 6")
      second.attend()
      expect(await second.says("result")).toBe(result)
      await Promise.all([first.kill(), second.kill()])
      const finishing = [...first.paidFor(), ...second.paidFor()].toSorted()
      expect(finishing).toEqual([...before, "asked pay", "asked pay", "paid"])
    })
  ).pipe(Effect.scoped, Effect.runPromise)
)

import { spawn } from "node:child_process"
import { once } from "node:events"
import * as Fs from "node:fs"
import * as Net from "node:net"
import * as Os from "node:os"
import * as Path from "node:path"
import { Effect } from "effect"

/** The path of PgBouncer. Tests that need it run only where it is set, and then need `DATABASE_URL` too. */
export const pgbouncer: string | undefined = process.env.PGBOUNCER || undefined

export const freePort = async () => {
  const server = Net.createServer().listen(0, "127.0.0.1")
  await once(server, "listening")
  const { port } = server.address() as Net.AddressInfo
  await once(server.close(), "close")
  return port
}

/** The URL of the same database and role through a new PgBouncer in transaction mode, which ends with the scope. */
export const pooled = Effect.fnUntraced(function* (url: string, servers: number = 4) {
  const { hostname, port, username, password } = new URL(url)
  const folder = yield* Effect.acquireRelease(
    Effect.sync(() => Fs.mkdtempSync(Path.join(Os.tmpdir(), "pgbouncer-"))),
    (folder) => Effect.sync(() => Fs.rmSync(folder, { recursive: true }))
  )
  const listenPort = yield* Effect.promise(freePort)
  const [settings, users] = [Path.join(folder, "pgbouncer.ini"), Path.join(folder, "users.txt")]
  Fs.chmodSync(folder, 0o755)
  Fs.writeFileSync(users, `"${username}" "${decodeURIComponent(password)}"\n`)
  Fs.writeFileSync(
    settings,
    [
      "[databases]",
      `* = host=${hostname} port=${port || 5432}`,
      "[pgbouncer]",
      "listen_addr = 127.0.0.1",
      `listen_port = ${listenPort}`,
      "unix_socket_dir =",
      "auth_type = trust",
      `auth_file = ${users}`,
      "pool_mode = transaction",
      `default_pool_size = ${servers}`,
      // So that a client's next transaction is on another connection, whenever there is one.
      "server_round_robin = 1"
    ].join("\n")
  )
  // It refuses to run as root.
  const args = process.getuid?.() === 0 ? ["-u", "nobody", settings] : [settings]
  const child = yield* Effect.acquireRelease(
    Effect.sync(() => spawn(pgbouncer!, args, { stdio: ["ignore", "ignore", "pipe"] })),
    (child) => Effect.promise(async () => child.kill("SIGTERM") && once(child, "exit"))
  )
  yield* Effect.callback<void>((resume) => {
    let log = ""
    child.stderr.on("data", (text) => {
      if (!log.includes("process up") && (log += text).includes("process up")) resume(Effect.void)
    })
    child.on("error", (error) => resume(Effect.die(error)))
    child.on("close", () => resume(Effect.die(new Error(`PgBouncer did not start:\n${log}`))))
  })
  return Object.assign(new URL(url), { host: `127.0.0.1:${listenPort}` }).href
})

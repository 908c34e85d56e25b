import { execFile, execFileSync } from "node:child_process"
import { existsSync, readdirSync, readFileSync } from "node:fs"
import { promisify } from "node:util"
import { atExit, freePort, temporaryFolder } from "./workspace.ts"

export interface Postgres {
  readonly url: string
  /** Ends the server without a checkpoint, as a crash does, and starts it again. */
  readonly crash: () => Promise<void>
}

// Debian keeps the server's programs off the PATH, in a folder for each version.
const debian = "/usr/lib/postgresql"
const version = existsSync(debian) ? Math.max(...readdirSync(debian).map(Number)) : undefined
const isRoot = process.getuid?.() === 0

const command = (name: string, args: ReadonlyArray<string>): [string, ReadonlyArray<string>] => {
  const program = version ? `${debian}/${version}/bin/${name}` : name
  return isRoot ? ["runuser", ["-u", "postgres", "--", program, ...args]] : [program, args]
}

/** A server of the script's own, on loopback. It ends with the script. */
export const startPostgres = async (settings = ""): Promise<Postgres> => {
  const [cwd, port] = [temporaryFolder(), await freePort()]
  const run = (name: string, ...args: Array<string>) => promisify(execFile)(...command(name, args), { cwd })
  const options = `-h 127.0.0.1 -p ${port} -k ${cwd} ${settings}`
  const start = () =>
    run("pg_ctl", "start", "-D", "data", "--log", "log", "--wait", "-t", "300", "-o", options).catch(() => {
      throw new Error(`PostgreSQL did not start.\n${readFileSync(`${cwd}/log`, "utf8")}`)
    })
  const stop = ["stop", "-D", "data", "--mode", "immediate", "--silent"]

  if (isRoot) execFileSync("chown", ["postgres", cwd])
  await run("initdb", "-D", "data", "-U", "postgres", "--auth", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
  atExit(() => existsSync(`${cwd}/data/postmaster.pid`) && execFileSync(...command("pg_ctl", stop), { cwd }))
  await start()
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    crash: async () => {
      await run("pg_ctl", ...stop)
      await start()
    }
  }
}

import { spawnSync } from "node:child_process"
import { cpSync, existsSync, readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"

export const folder = fileURLToPath(new URL("..", import.meta.url))
export const root = join(folder, "..")
const modules = join(folder, "node_modules")

// npm's output goes to stderr, so that stdout holds only figures.
const npm = (command, cwd) => {
  if (spawnSync(`npm ${command}`, { cwd, shell: true, stdio: ["ignore", 2, 2] }).status === 0) return
  console.error(`"npm ${command}" failed in ${cwd}, so nothing was measured.`)
  process.exit(1)
}

/** Installs the peers, unless they were installed from this very lock file. */
export const installPeers = () => {
  const lock = join(folder, "package-lock.json")
  const installed = join(modules, ".installed-lock.json")
  if (existsSync(installed) && readFileSync(installed).equals(readFileSync(lock))) return
  npm("ci --ignore-scripts --no-audit --no-fund --loglevel=error", folder)
  cpSync(lock, installed)
}

/** Puts the built library among the peers. It and the cases both find `effect` in the repository's node_modules. */
export const installLibrary = (checkout, { build }) => {
  if (existsSync(join(modules, "effect"))) throw new Error("A peer has brought a second copy of effect. Remove it.")
  if (build) npm("run --silent build", checkout)
  const target = join(modules, "effect-spec-agents")
  rmSync(target, { recursive: true, force: true })
  for (const name of ["package.json", "dist"]) cpSync(join(checkout, name), join(target, name), { recursive: true })
}

import assert from "node:assert/strict"
import { execFileSync } from "node:child_process"
import { basename, dirname } from "node:path"
import { folder } from "../harness/install.mjs"

export const start = ({ modules }) => {
  // Node's own start is left out, since it would draw the ratio towards 1.
  const program = `
    const before = process.cpuUsage()
    const loaded = await Promise.all(${JSON.stringify(modules)}.map((name) => import(name)))
    const { user, system } = process.cpuUsage(before)
    console.log(JSON.stringify({ cpu: (user + system) / 1000, names: loaded.flatMap(Object.keys) }))`
  const load = (...flags) =>
    JSON.parse(execFileSync(process.execPath, [...flags, "--input-type=module", "-e", program], { cwd: folder }))

  assert.ok(load().names.includes(modules.includes("effect-spec-agents") ? "ServiceSpec" : "Struct"))
  return {
    cold: true,
    count: 1,
    run: () => ({ cpu: load().cpu }),
    profile: (file) => void load("--cpu-prof", `--cpu-prof-dir=${dirname(file)}`, `--cpu-prof-name=${basename(file)}`)
  }
}

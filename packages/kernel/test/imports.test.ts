import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { expect, it } from "@effect/vitest"

const hooks = `
  import { writeSync } from "node:fs"
  export const resolve = async (specifier, context, next) => {
    const resolved = await next(specifier, context)
    writeSync(1, resolved.url + "\\n")
    return resolved
  }`

/** The modules that a fresh Node process loads for this import, other than the kernel's and Effect's own. */
const foreignModules = async (specifier: string) => {
  const script = `
    import { register } from "node:module"
    register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hooks)}`)})
    await import(${JSON.stringify(specifier)})`
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ["--import", "tsx", "-C", "spec-agents-source", "--input-type=module", "-e", script],
    { cwd: import.meta.dirname, maxBuffer: 2 ** 24 }
  )
  const urls = new Set(stdout.trim().split("\n"))
  return [...urls].filter((url) => !/\/packages\/kernel\/src\/|\/node_modules\/effect\//.test(url))
}

it("importing the kernel loads no Node module, driver or provider", async () => {
  const [kernel, driver] = await Promise.all([foreignModules("effect-spec-agents"), foreignModules("@effect/sql-pg")])
  expect(kernel).toEqual([])
  expect(driver).toContain("node:net")
})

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

/** The modules that a fresh Node process loads for this import. */
const modulesOf = async (specifier: string) => {
  const script = `
    import { register } from "node:module"
    register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hooks)}`)})
    await import(${JSON.stringify(specifier)})`
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ["--import", "tsx", "-C", "spec-agents-source", "--input-type=module", "-e", script],
    { cwd: import.meta.dirname, maxBuffer: 2 ** 24 }
  )
  return [...new Set(stdout.trim().split("\n"))]
}

const isForeign = (url: string) => !/\/packages\/kernel\/src\/|\/node_modules\/effect\//.test(url)

it("importing the kernel loads no Node module, driver or provider", async () => {
  const [kernel, driver] = await Promise.all([modulesOf("effect-spec-agents"), modulesOf("@effect/sql-pg")])
  expect(kernel.filter(isForeign)).toEqual([])
  expect(driver).toContain("node:net")
})

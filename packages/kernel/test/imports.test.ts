import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { expect, it } from "@effect/vitest"
import * as Sql from "effect/sql/SqlClient"
import { SqlClient } from "../src/internal/sql/sqlClient.ts"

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

it("importing the kernel loads no Node module, driver or provider, and no Stream", async () => {
  const [kernel, driver] = await Promise.all([modulesOf("effect-spec-agents"), modulesOf("@effect/sql-pg")])
  expect(kernel.filter(isForeign)).toEqual([])
  expect([kernel, driver].map((urls) => urls.some((url) => url.endsWith("/dist/Stream.js")))).toEqual([false, true])
  expect(driver).toContain("node:net")
})

it("the kernel asks for the SqlClient under Effect's own key", () => expect(SqlClient.key).toBe(Sql.SqlClient.key))

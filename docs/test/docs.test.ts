import { execFile } from "node:child_process"
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { basename, join } from "node:path"
import { promisify } from "node:util"
import { afterAll, beforeAll, describe, expect, it } from "@effect/vitest"
import { built } from "../../packages/testing/test/built.ts"
import { pages, programs, root } from "./pages.ts"

// Each page's code is type-checked and run. A `text` block that starts with "// Output" must be among what it prints.

const run = promisify(execFile)

// Inside the package, so that it can be imported by name.
const folder = mkdtempSync(join(root, "scratchpad/docs-"))
afterAll(() => rmSync(folder, { recursive: true }))
const fileOf = (name: string) => `scratchpad/${basename(folder)}/${name}.ts`
for (const { name, code } of programs) writeFileSync(join(root, fileOf(name)), code)
const { argsOf } = await built(...programs.map(({ name }) => fileOf(name)))

describe("the code of", () => {
  const typeErrors: Array<string> = []

  beforeAll(async () => {
    writeFileSync(join(folder, "wrong.ts"), "export const wrong: number = ''")
    // A page that augments a module would change the others' types.
    const apart = programs.filter(({ code }) => code.includes("declare module"))
    for (const group of [programs.filter((page) => !apart.includes(page)), ...apart.map((page) => [page])]) {
      const include = ["wrong.ts", ...group.map(({ name }) => `${name}.ts`), "../../packages/*/src/**/*.d.ts"]
      writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ extends: "../../tsconfig.json", include }))
      const { stdout } = await run(join(root, "node_modules/.bin/tsc"), [], { cwd: folder }).catch((failure) => failure)
      expect(stdout).toContain("wrong.ts")
      typeErrors.push(...stdout.split(/\n(?=\S)/))
    }
  })

  it.concurrent.each(programs)("$name compiles, runs and prints what it says", async ({ name, outputs }) => {
    expect(typeErrors.filter((error) => error.startsWith(name))).toEqual([])
    const env = { PATH: process.env.PATH, NO_COLOR: "1" }
    const { stdout } = await run(process.execPath, argsOf(fileOf(name)), { cwd: folder, env, timeout: 100_000 })
    for (const output of outputs) expect(stdout).toContain(output.trimEnd())
  })
})

it("the README shows the quickstart as it is", () => {
  expect(pages[0].code).toBe(readFileSync(join(root, "examples/quickstart/main.ts"), "utf8"))
})

it("the guide for an existing app quotes the shop as it is", () => {
  const { text } = pages.find(({ name }) => name === "adopting.md")!
  const quotes = [...text.matchAll(/^```tsx\n\/\/ (.*?)\n(.*?)^```$/gms)]
  const unindented = (code: string) => code.replaceAll(/^ +/gm, "")
  expect(quotes.length).toBeGreaterThan(0)
  for (const [, file, code] of quotes) {
    expect(unindented(readFileSync(join(root, "examples/shop", file), "utf8"))).toContain(unindented(code))
  }
})

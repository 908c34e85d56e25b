import { execFile } from "node:child_process"
import { copyFileSync, cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import * as effect from "effect"
import { API, SymbolFlags, type Symbol } from "typescript/sync"
import { expect, it, onTestFinished } from "vitest"
import * as given from "./commentNames.ts"
import { mainExports } from "./mainExports.ts"
import { programs, root } from "./pages.ts"

const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"))

interface Export {
  readonly from: string
  /** With its namespace, if it has one. */
  readonly name: string
  /** Absent for a type. */
  readonly value: unknown
  /** What an editor shows of it. */
  readonly comment: string
}

const readExports = async (): Promise<Array<Export>> => {
  const api = new API({ cwd: root })
  try {
    const [{ checker }] = api.createSnapshot({ openProjects: [join(root, "tsconfig.json")] }).getProjects()
    const membersOf = (from: string, module: Symbol, values: object = {}, prefix = ""): Array<Export> =>
      checker.getExportsOfModule(module).flatMap((symbol) => {
        const target = symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol
        const [name, value] = [prefix + symbol.name, Reflect.get(values, symbol.name)]
        return target.flags === SymbolFlags.ValueModule
          ? membersOf(from, target, value, `${name}.`)
          : [{ from, name, value, comment: checker.getDocumentationCommentOfSymbol(target) }]
      })

    const all: Array<Export> = []
    for (const [subpath, targets] of Object.entries<string | Record<string, string>>(manifest.exports)) {
      if (typeof targets === "string" || subpath.startsWith("./internal/")) continue
      const file = join(root, targets["spec-agents-source"])
      const module = checker.getSymbolOfSourceFile(file)!
      all.push(...membersOf(manifest.name + subpath.slice(1), module, await import(file)))
    }
    return all
  } finally {
    api.close()
  }
}

const exported = await readExports()

it("the package exports what docs/exports.txt lists, and `npm run exports` rewrites that list", async () => {
  const lines = exported.map(({ from, name, value }) => `${from} ${name}${value === undefined ? " (type)" : ""}\n`)
  await expect(lines.sort().join("")).toMatchFileSnapshot("../exports.txt")
})

const tsc = (cwd: string, ...args: Array<string>): Promise<string> =>
  promisify(execFile)(join(root, "node_modules/.bin/tsc"), args, { cwd }).then(
    () => "",
    (failure) => failure.stdout || failure.message
  )

it("an editor shows an example with each main export", () => {
  const shown = exported.filter(({ comment }) => comment.includes("```ts")).map(({ from, name }) => `${from} ${name}`)
  expect(mainExports.filter((line) => !shown.includes(line))).toEqual([])
})

/** An example as a module. It imports each known name that it uses, and may start in a spec's chain. */
const asModule = (code: string): string => {
  const sources = new Map([
    ...Object.keys(effect)
      .filter((name) => !(name in globalThis))
      .map((name) => [name, "effect"] as const),
    ...exported.filter(({ value }) => value !== undefined).map(({ name, from }) => [name.split(".")[0], from] as const),
    ...Object.keys(given).map((name) => [name, "../../docs/test/commentNames.ts"] as const)
  ])
  const imports = [...new Set(code.match(/\w+/g))]
    .filter((name) => sources.has(name))
    .map((name) => `import { ${name} } from "${sources.get(name)}"`)
  const start = code.includes("yield*") ? "function* example()" : "async function example()"
  const body = /^(export|declare) /.test(code) ? code : `${start} {\n${code.replace(/^\./, "spec.")}}`
  return [...imports, body, "export {}"].join("\n")
}

it("the examples in doc comments compile, but for the names that they leave to the reader", async () => {
  const folder = mkdtempSync(join(root, "scratchpad/comments-"))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const files = readdirSync(join(root, "packages"), { recursive: true, encoding: "utf8" })
  for (const file of files.filter((path) => /^[^/]+\/src\/.*\.ts$/.test(path))) {
    const blocks = readFileSync(join(root, "packages", file), "utf8").matchAll(/^ +\* ```ts\n(.*?)^ +\* ```$/gms)
    for (const [at, [, block]] of [...blocks].entries()) {
      const name = file.replaceAll("/", "-").replace(/ts$/, `${at}.ts`)
      writeFileSync(join(folder, name), asModule(block.replaceAll(/^ +\* ?/gm, "")))
    }
  }
  writeFileSync(join(folder, "wrong.ts"), asModule("Paging.fromNowhere(rows)\n"))
  const config = { extends: "../../tsconfig.json", compilerOptions: { noImplicitAny: false }, include: ["*.ts"] }
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config))
  // The library's sources have a check of their own, with other settings.
  const errors = (await tsc(folder))
    .split("\n")
    .filter(
      (line) => /^(?!\.\.\/\.\.\/packages)\S/.test(line) && !/Cannot find name|No value exists in scope/.test(line)
    )
  expect(errors).toEqual([expect.stringMatching(/^wrong.*fromNowhere/)])
})

it("an app can emit declarations for all that the manual and the examples build, and for what any function gives", async () => {
  const app = mkdtempSync(join(root, "scratchpad/app-"))
  onTestFinished(() => rmSync(app, { recursive: true }))
  const installed = join(app, "node_modules", manifest.name)
  const build = ["-p", "tsconfig.build.json", "--emitDeclarationOnly", "--outDir", join(installed, "dist")]
  expect(await tsc(root, ...build)).toBe("")
  copyFileSync(join(root, "package.json"), join(installed, "package.json"))

  const write = (name: string, text: string) => writeFileSync(join(app, name), text)
  // A page that augments a module would change the others' types.
  for (const { name, code } of programs.filter(({ code }) => !code.includes("declare module"))) {
    write(`${name}.ts`, code.replaceAll(/^(?=const |class |interface |type )/gm, "export "))
  }
  cpSync(join(root, "examples"), join(app, "examples"), {
    recursive: true,
    filter: (path) => !/(test|\.data|examples\/shop)$/.test(path)
  })
  const results = exported
    .filter(({ value }) => value !== undefined)
    .map(
      ({ from, name }) =>
        `export const ${(from + name).replaceAll(/\W/g, "_")} = use((await import("${from}")).${name})`
    )
  const use = "declare const use: <A>(value: A) => A extends (...args: any) => infer Result ? Result : A"
  write("results.ts", [use, ...results].join("\n"))
  write("package.json", JSON.stringify({ type: "module" }))
  const compilerOptions = { customConditions: [], noEmit: false, declaration: true, emitDeclarationOnly: true }
  write(
    "tsconfig.json",
    JSON.stringify({ extends: "../../tsconfig.json", compilerOptions, include: ["*.ts", "examples"] })
  )
  // The AI SDK has a type of its own that no app can name.
  const errors = (await tsc(app)).split("\n").filter((line) => line !== "" && !line.includes("/@ai-sdk/"))
  // TypeScript can name a type of `export * as X` only through "./types/X" among package.json's exports.
  expect(errors).toEqual([])
})

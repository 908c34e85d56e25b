import { copyFileSync, mkdtempSync, rmSync } from "node:fs"
import { join, resolve } from "node:path"
import { build, type Plugin } from "esbuild"
import { afterAll } from "vitest"

const root = resolve(import.meta.dirname, "../../..")

const fileByFile: Plugin = {
  name: "file by file",
  setup: ({ onResolve }) =>
    onResolve({ filter: /./ }, ({ kind, path }) =>
      kind === "entry-point" ? undefined : { path: path.replace(/^(\..*)\.ts$/, "$1.js"), external: true }
    )
}

const compile = (files: ReadonlyArray<string>, from: string, outdir: string) =>
  build({
    absWorkingDir: root,
    entryPoints: [...files],
    outbase: from,
    outdir,
    bundle: true,
    treeShaking: false,
    format: "esm",
    platform: "node",
    plugins: [fileByFile]
  })

/**
 * A copy of the package as JavaScript, for a test file that starts processes: under tsx each would take seconds to load.
 * `files` are more files or globs of the repository. It gives the folder, which is removed after the file's tests, and
 * `node`'s arguments for one of those files.
 */
export const built = async (...files: ReadonlyArray<string>) => {
  // Under the repository, so that it finds the same node_modules.
  const folder = mkdtempSync(join(root, "scratchpad/built-"))
  afterAll(() => rmSync(folder, { recursive: true }))
  copyFileSync(join(root, "package.json"), join(folder, "package.json"))
  await Promise.all([
    compile(["packages/*/src/**/*.ts"], "packages", join(folder, "dist")),
    compile(files, ".", folder)
  ])
  // Optimizing PGlite's WebAssembly costs more than it saves in a test.
  return { folder, argsOf: (file: string) => ["--liftoff-only", join(folder, file.replace(/\.ts$/, ".js"))] }
}

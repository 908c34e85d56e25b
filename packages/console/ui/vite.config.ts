import { fileURLToPath } from "node:url"
import { defaultClientConditions, defineConfig, type Plugin } from "vite"

// The console imports indexes that also export server code, and counts on that being shaken out.
const browserOnly: Plugin = {
  name: "browser only",
  generateBundle(_, bundle) {
    const sources = Object.values(bundle).flatMap((file) => ("code" in file ? file.moduleIds : file.originalFileNames))
    const stray = sources.find((source) => /pglite|vite-browser-external/.test(source))
    if (stray) this.error(`PGlite or a Node module is in the bundle (${stray}); drop the import that needs it.`)
  }
}

// The server imports the page's files as one module, which an app's bundler can follow.
const asModule: Plugin = {
  name: "as a module",
  generateBundle: {
    order: "post",
    handler(_, bundle) {
      const files: Record<string, string> = {}
      for (const [name, file] of Object.entries(bundle).filter(([name]) => name !== "licenses.md")) {
        files[name] = "code" in file ? file.code : Buffer.from(file.source).toString()
        delete bundle[name]
      }
      this.emitFile({ type: "asset", fileName: "page.js", source: `export const files = ${JSON.stringify(files)}\n` })
    }
  }
}

export default defineConfig({
  base: "./",
  plugins: [browserOnly, asModule],
  resolve: {
    conditions: ["spec-agents-source", ...defaultClientConditions],
    alias: { "effect/schema/SchemaJITCompiler": fileURLToPath(new URL("withoutJit.ts", import.meta.url)) }
  },
  build: {
    outDir: "../../../dist/console/ui",
    emptyOutDir: true,
    // The policy allows no `data:` address.
    assetsInlineLimit: 0,
    license: { fileName: "licenses.md" }
  },
  logLevel: "error"
})

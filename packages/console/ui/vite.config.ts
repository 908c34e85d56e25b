import { fileURLToPath } from "node:url"
import { defaultClientConditions, defineConfig } from "vite"

export default defineConfig({
  base: "/console/",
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

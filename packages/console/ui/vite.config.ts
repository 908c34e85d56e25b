import { defaultClientConditions, defineConfig } from "vite"

export default defineConfig({
  base: "/console/",
  resolve: { conditions: ["spec-agents-source", ...defaultClientConditions] },
  // The policy allows no `data:` address, so nothing is inlined.
  build: {
    outDir: "../../../dist/console/ui",
    emptyOutDir: true,
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 1000,
    license: { fileName: "licenses.md" }
  },
  logLevel: "error"
})

// Vitest's reporter needs these, and Node 20 lacks them.
import "core-js/es/map/group-by.js"
import "core-js/es/object/group-by.js"
import "core-js/es/promise/with-resolvers.js"
import { defaultExclude, defineConfig } from "vitest/config"

const all = ["packages/*/test/**/*.test.ts", "examples/*/test/**/*.test.ts", "docs/test/*.test.ts"]
const mockingModules = ["packages/agent/test/mcpServers.test.ts", "packages/models/test/configuration.test.ts"]

export default defineConfig({
  ssr: { resolve: { conditions: ["spec-agents-source"] } },
  test: {
    maxWorkers: "100%",
    maxConcurrency: 2,
    // Optimizing PGlite's WebAssembly costs more than it saves in a test.
    execArgv: ["--liftoff-only"],
    // Loading Effect afresh for each file would take longer than the tests do.
    projects: [
      {
        extends: true,
        test: { name: "shared", include: all, exclude: [...mockingModules, ...defaultExclude], isolate: false }
      },
      { extends: true, test: { name: "isolated", include: mockingModules } }
    ],
    // The first start of the embedded database is slow on a small machine.
    testTimeout: 120_000,
    hookTimeout: 120_000
  }
})

// Vitest's reporter needs these, and Node 20 lacks them.
import "core-js/es/map/group-by.js"
import "core-js/es/object/group-by.js"
import "core-js/es/promise/with-resolvers.js"
import { defineConfig } from "vitest/config"

export default defineConfig({
  ssr: { resolve: { conditions: ["spec-agents-source"] } },
  test: {
    include: ["packages/*/test/**/*.test.ts", "examples/*/test/**/*.test.ts", "docs/test/*.test.ts"],
    // The first start of the embedded database is slow on a small machine.
    testTimeout: 120_000,
    hookTimeout: 120_000
  }
})

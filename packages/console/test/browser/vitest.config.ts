import { defineConfig } from "vitest/config"
import base from "../../../../vitest.config.ts"

const { projects: _unitTests, ...shared } = base.test!

export default defineConfig({
  ...base,
  test: { ...shared, include: ["packages/*/test/**/*.browser.ts"], expect: { poll: { timeout: 20_000 } } }
})

// Installs the package as a user would, outside the checkout, and runs the quickstart. The git install sees HEAD only.
import assert from "node:assert/strict"
import { execFileSync } from "node:child_process"
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join, resolve } from "node:path"
import { pathToFileURL } from "node:url"

const root = resolve(import.meta.dirname, "..")
const work = mkdtempSync(join(tmpdir(), "spec-agents-package-"))
const { MODEL: _model, DATABASE_URL: _database, ...env } = process.env

const run = (cwd, command, ...args) =>
  execFileSync(command, args, { cwd, env, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] })

const install = (name, type, source) => {
  const app = join(work, name)
  mkdirSync(app)
  writeFileSync(join(app, "package.json"), JSON.stringify({ private: true, type }))
  run(app, "npm", "install", "--no-audit", "--no-fund", "--loglevel=error", source, "tsx")
  return app
}

const checkQuickstart = (app) => {
  copyFileSync(join(root, "examples/quickstart/main.ts"), join(app, "main.ts"))
  const output = run(app, "npx", "tsx", "main.ts")
  assert.match(output, /not_permitted/)
  assert.match(output, /{"id":"A1","status":"cancelled"}/)
  console.log(`The quickstart runs in ${app}`)
}

try {
  const tarball = run(root, "npm", "pack", "--silent", "--pack-destination", work).trim().split("\n").at(-1)
  checkQuickstart(install("tarball", "commonjs", join(work, tarball)))
  checkQuickstart(install("git", "module", `git+${pathToFileURL(root)}`))
} finally {
  rmSync(work, { recursive: true })
}

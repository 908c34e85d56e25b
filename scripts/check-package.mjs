// Installs the package as a user would, outside the checkout, and runs the quickstart and the command line.
// The git install sees HEAD only.
import assert from "node:assert/strict"
import { execFileSync, spawn } from "node:child_process"
import { copyFileSync, cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join, resolve } from "node:path"
import { createInterface } from "node:readline"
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
  copyFileSync(join(root, "examples/quickstart/main.ts"), join(app, "main.mts"))
  const output = run(app, "npx", "tsx", "main.mts")
  assert.match(output, /not_permitted/)
  assert.match(output, /{"id":"A1","status":"cancelled"}/)
  console.log(`The quickstart runs in ${app}`)
}

const checkCommandLine = async (app) => {
  cpSync(join(root, "packages/cli/test/app"), app, { recursive: true })
  const note = { id: 1, text: "Buy milk", email: "me@example.com" }
  const callAs = (who) => run(app, "npx", "spec-agents", "call", "get_note", "--id", "1", "--as", who, "--json")
  assert.deepEqual(JSON.parse(callAs("me")), note)
  assert.throws(() => callAs("other"), { status: 5 })

  const server = spawn("node_modules/.bin/spec-agents", ["serve", "--port", "0"], { cwd: app, env, timeout: 60_000 })
  try {
    let url
    for await (const line of createInterface(server.stderr)) if ((url = /http:\/\/[\d.:]+/.exec(line)?.[0])) break
    const response = await fetch(`${url}/specs/get_note?id=1`, { headers: { authorization: "Bearer http-demo" } })
    assert.deepEqual(await response.json(), note)
    assert.equal((await fetch(`${url}/console`)).status, 200)
  } finally {
    server.kill()
  }
  console.log(`spec-agents calls and serves the app in ${app}`)
}

try {
  const tarball = run(root, "npm", "pack", "--silent", "--pack-destination", work).trim().split("\n").at(-1)
  const packed = install("tarball", "commonjs", join(work, tarball))
  checkQuickstart(packed)
  await checkCommandLine(packed)
  checkQuickstart(install("git", "module", `git+${pathToFileURL(root)}`))
} finally {
  rmSync(work, { recursive: true })
}

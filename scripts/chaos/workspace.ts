import { randomInt } from "node:crypto"
import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { createServer } from "node:net"
import { cpus, loadavg, tmpdir, totalmem } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { build } from "vite"

const cleanUps: Array<() => void> = []
process.on("exit", () => cleanUps.toReversed().forEach((cleanUp) => cleanUp()))
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130))

/** Runs when the script ends, last first. */
export const atExit = (cleanUp: () => void): void => void cleanUps.push(cleanUp)

/** A folder that lasts as long as the script. */
export const temporaryFolder = (): string => {
  const folder = mkdtempSync(join(tmpdir(), "spec-agents-"))
  atExit(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }))
  return folder
}

/** Below the range that the system gives to outgoing connections, one of which could take it while its server is down. */
export const freePort = (): Promise<number> =>
  new Promise((resolve) => {
    const port = randomInt(10_000, 30_000)
    const server = createServer().listen(port, "127.0.0.1", () => server.close(() => resolve(port)))
    server.on("error", () => resolve(freePort()))
  })

/** Builds a program and the library's source into plain JavaScript, which starts much sooner than through tsx. */
export const bundle = async (entry: URL): Promise<string> => {
  const outDir = temporaryFolder()
  const embedded = import.meta.resolve("effect-spec-agents/internal/embedded")
  const input = { main: fileURLToPath(entry), embedded: fileURLToPath(embedded) }
  await build({
    configFile: false,
    logLevel: "error",
    ssr: {
      noExternal: true,
      external: ["@electric-sql/pglite", "fs-native-extensions"],
      resolve: { conditions: ["spec-agents-source", "node"] }
    },
    build: { ssr: true, outDir, rolldownOptions: { input, output: { entryFileNames: "[name].mjs" } } }
  })
  // The store imports its embedded form by the package's name, which bundlers do not follow.
  const manifest = { name: "effect-spec-agents", type: "module", exports: { "./internal/embedded": "./embedded.mjs" } }
  writeFileSync(join(outDir, "package.json"), JSON.stringify(manifest))
  symlinkSync(fileURLToPath(new URL("../../node_modules", import.meta.url)), join(outDir, "node_modules"))
  return join(outDir, "main.mjs")
}

export const machine = (): string =>
  `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}, ` +
  `load average ${loadavg()
    .map((load) => load.toFixed(1))
    .join(" ")}`

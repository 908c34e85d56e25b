import { execFile } from "node:child_process"
import { mkdtempSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { promisify } from "node:util"
import { afterAll, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { build, type BuildOptions } from "esbuild"
import { serverUrl, throwawayUrl } from "../../store/test/databases.ts"
import { built } from "../../testing/test/built.ts"

const { name, exports, peerDependenciesMeta } = JSON.parse(readFileSync("package.json", "utf8"))

// Beside `installed` Node finds the package, as it would in node_modules. Beside `alone` it finds nothing.
const { folder: installed } = await built()
const alone = mkdtempSync(join(tmpdir(), "bundle-"))
afterAll(() => rmSync(alone, { recursive: true }))

/** `esbuild --bundle --platform=node`, where no optional peer is installed but those named. */
const bundle = (options: BuildOptions, ...peers: Array<string>) =>
  build({
    bundle: true,
    platform: "node",
    conditions: ["spec-agents-source"],
    alias: Object.fromEntries(
      Object.keys(peerDependenciesMeta).flatMap((peer) => (peers.includes(peer) ? [] : [[peer, "not-installed"]]))
    ),
    metafile: true,
    logLevel: "silent",
    ...options
  })

const runBundled = async (outfile: string, env: Record<string, string>) => {
  await bundle({
    entryPoints: ["packages/app/test/bundled.ts"],
    outfile,
    format: outfile.endsWith(".mjs") ? "esm" : "cjs"
  })
  return (await promisify(execFile)(process.execPath, ["--liftoff-only", outfile], { env })).stdout
}

/** The exports that are made for one optional peer. */
const peerOf: Record<string, Array<string>> = {
  "./ai-sdk": ["ai"],
  "./drizzle": ["drizzle-orm"],
  "./kysely": ["kysely", "pg"],
  "./prisma": ["@prisma/adapter-pg", "pg"]
}
const forApps = Object.keys(exports).filter((subpath) => /^\.(\/[a-z-]+)?$/.test(subpath) && subpath !== "./cli")

it.each([
  [forApps.filter((subpath) => !peerOf[subpath])],
  ...forApps.filter((subpath) => peerOf[subpath]).map((subpath) => [[subpath]])
])("%j bundles with no warning, no other peer, and no PGlite", async (subpaths) => {
  const contents = subpaths.map((subpath, at) => `export * as e${at} from "${name}${subpath.slice(1)}"`).join("\n")
  const peers = subpaths.flatMap((subpath) => peerOf[subpath] ?? [])
  const { warnings, metafile } = await bundle({ stdin: { contents, resolveDir: "." }, write: false }, ...peers)
  expect(warnings).toEqual([])
  expect(Object.keys(metafile!.inputs).filter((file) => /@electric-sql|fs-native/.test(file))).toEqual([])
})

// An index that counts as free of side effects is dropped by esbuild, and what its `export *` names is then never set up
// if that is also imported on demand. So package.json lists the indexes under "sideEffects", and these run the bundle.
it.live.each(serverUrl ? ["app.cjs", "app.mjs"] : [])("%s works on PostgreSQL with no node_modules", (file) =>
  Effect.gen(function* () {
    const DATABASE_URL = yield* throwawayUrl
    expect(yield* Effect.promise(() => runBundled(join(alone, file), { DATABASE_URL }))).toBe("Seated. Next: 2\n")
  })
)

it("a bundle takes the embedded store from the installed package, and says so where there is none", async () => {
  const env = { DATA_DIR: join(alone, "data") }
  expect(await runBundled(join(installed, "app.mjs"), env)).toBe("Seated. Next: 2\n")
  expect(await runBundled(join(alone, "embedded.mjs"), env)).toContain("keep effect-spec-agents in node_modules")
})

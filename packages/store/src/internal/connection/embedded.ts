import type { Load } from "./embeddedLoader.ts"

/** PGlite's client. Only a store in a folder loads the native module that locks it. One in memory may begin as a dump. */
export const load: Load = async (dataDir, dump) =>
  dataDir === undefined
    ? (await import("./pglite.ts")).layerInMemory(dump && { loadDataDir: dump })
    : (await import("./dataFolder.ts")).layerInFolder(dataDir)

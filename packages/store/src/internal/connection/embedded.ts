import type { Load } from "./embeddedLoader.ts"

/** PGlite's client. Only a store in a folder loads the native module that locks it. */
export const load: Load = async (dataDir, throwaway) => {
  if (throwaway) return (await import("./pgliteThrowaway.ts")).layerThrowaway(throwaway.dump)
  return dataDir === undefined
    ? (await import("./pglite.ts")).layerInMemory()
    : (await import("./dataFolder.ts")).layerInFolder(dataDir)
}

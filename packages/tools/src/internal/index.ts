// What the other folders import as `#tools`. Users cannot import it.
export * from "./charging.ts"
export { AppOptions } from "./appOptions.ts"

// What the other folders import as `#tools`. Users cannot import it.
export { AppOptions } from "./appOptions.ts"
export * from "./charging.ts"

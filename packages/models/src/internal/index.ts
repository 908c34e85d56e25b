// What the other folders import as `#models`. Users cannot import it.
export * from "./outputLimit.ts"
export { providers } from "./providers.ts"
export * from "./tariffs.ts"

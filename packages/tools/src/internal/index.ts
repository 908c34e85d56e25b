// What the other folders import as `#tools`. Users cannot import it.
export * from "./charging.ts"

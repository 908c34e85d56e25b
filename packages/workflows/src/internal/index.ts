// What the other folders import as `#workflows`. Users cannot import it.
export * from "./description.ts"

// What the other folders import as `#console`. Users cannot import it.
export * from "./signIns.ts"

// What the other folders import as `#mcp`. Users cannot import it.
export * from "./serverMessages.ts"
export * from "./serverOptions.ts"

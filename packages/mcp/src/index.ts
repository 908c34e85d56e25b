export * as McpToolset from "./McpToolset.ts"
export * as SpecMcp from "./SpecMcp.ts"

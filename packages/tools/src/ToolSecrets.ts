import type { ToolDefinition } from "./ToolContract.ts"

/** Whether any of a tool's arguments may hold a secret. */
export const takesSecrets = (tool: Pick<ToolDefinition, "hasSecrets">): boolean => tool.hasSecrets === true

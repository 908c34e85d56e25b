import type { ToolDefinition } from "./Tool.ts"

/** Whether any of a tool's arguments may hold a secret. Only such a tool masks a value that does not fit its schema. */
export const takesSecrets = (tool: Pick<ToolDefinition, "mask">): boolean => tool.mask(0) !== 0

export * from "./AgentDeps.ts"
export * from "./Usage.ts"

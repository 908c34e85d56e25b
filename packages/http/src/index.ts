export * from "./Authentication.ts"
export * as RunsApi from "./RunsApi.ts"
export * as Server from "./Server.ts"

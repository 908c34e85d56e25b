export { App } from "effect-spec-agents/app"
export * as Chat from "./Chat.ts"
export * as Cli from "./Cli.ts"

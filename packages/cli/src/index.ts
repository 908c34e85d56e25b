export * as App from "./App.ts"
export * as Chat from "./Chat.ts"
export * as Cli from "./Cli.ts"

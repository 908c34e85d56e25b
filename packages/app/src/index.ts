export * as App from "./App.ts"

export * as Store from "./Store.ts"

export * as Drizzle from "./Drizzle.ts"

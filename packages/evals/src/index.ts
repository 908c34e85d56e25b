export * as Case from "./Case.ts"
export * from "./Runner.ts"
export * as Suite from "./Suite.ts"
export * from "./Trial.ts"

export * from "./SpecRefusal.ts"
export * as SpecTools from "./SpecTools.ts"

export * from "./ModelConfigError.ts"
export * as Models from "./Models.ts"
export * from "./ModelSettings.ts"

export * from "./ScriptedModel.ts"
export * from "./StockModels.ts"
export * from "./TestLayers.ts"

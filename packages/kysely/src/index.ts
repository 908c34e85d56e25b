export * as KyselyDb from "./KyselyDb.ts"

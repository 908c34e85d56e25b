export * as PrismaDb from "./PrismaDb.ts"

// What the other folders import as `#store`. Users cannot import it.
export * from "./columns.ts"
export { noSqlStore, queryFailed } from "./failure.ts"
export * from "./reader.ts"

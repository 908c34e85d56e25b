// What the other folders import as `#store`. Users cannot import it.
export * from "./query/columns.ts"
export { noSqlStore, queryFailed } from "./query/failure.ts"
export * from "./query/reader.ts"
export { insertNotices } from "./repositories/outbox.ts"
export * from "./query/filters.ts"
export { inSchema } from "./query/schema.ts"
export { clusterHistories, clusterPrefix, migrateCluster } from "./tables/clusterTables.ts"

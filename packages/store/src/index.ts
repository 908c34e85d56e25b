export {
  type Counts,
  type DeleteOptions,
  type ExportedRow,
  Maintenance,
  type MigrationStatus,
  type PruneOptions,
  type PurgeOptions,
  type Whose
} from "./Maintenance.ts"
export * as Store from "./Store.ts"

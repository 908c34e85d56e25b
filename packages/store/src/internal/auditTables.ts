export const auditTables: ReadonlyArray<string> = []

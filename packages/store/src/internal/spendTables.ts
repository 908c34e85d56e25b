export const spendTables: ReadonlyArray<string> = []

export const notesTables: ReadonlyArray<string> = []

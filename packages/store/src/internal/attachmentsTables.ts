export const attachmentsTables: ReadonlyArray<string> = []

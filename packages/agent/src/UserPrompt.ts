/** What a user says: some text, or text with the ids of the user's own attachments. Beside those it may be empty. */
export type UserPrompt = string | { readonly text: string; readonly attachments?: ReadonlyArray<string> | undefined }

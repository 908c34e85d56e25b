import type { NoteRepository } from "../NoteRepository.ts"

export const makeMemoryNotes = (): NoteRepository => ({})

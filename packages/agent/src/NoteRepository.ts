export interface NoteRepository {}

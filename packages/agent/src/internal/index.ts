// What the other folders import as `#agent`. Users cannot import it.
export * from "../records/AttachmentRepository.ts"
export * from "../records/AuditRepository.ts"
export * from "../records/NoteRepository.ts"
export * from "../records/Records.ts"
export * from "../records/SpendRepository.ts"
export * from "../records/Time.ts"
export * from "../Run.ts"
export * from "./process/shutdown.ts"

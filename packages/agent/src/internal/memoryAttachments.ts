import type { AttachmentRepository } from "../AttachmentRepository.ts"

export const makeMemoryAttachments = (_conversations: unknown): AttachmentRepository => ({})

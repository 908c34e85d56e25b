import type { SpendRepository } from "../SpendRepository.ts"

export const makeMemorySpend = (): SpendRepository => ({})

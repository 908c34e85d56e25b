import { existsSync } from "node:fs"
import { join } from "node:path"

const file = join(import.meta.dirname, "client/generated/prisma/client.ts")

/** The generated client's module, once `npm run prisma` has made it. */
export const generated = existsSync(file) ? await import(file) : undefined

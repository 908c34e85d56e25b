import { existsSync } from "node:fs"
import { extname, join } from "node:path"

const file = join(import.meta.dirname, `client/generated/prisma/client${extname(import.meta.filename)}`)

/** The generated client's module, once `npm run prisma` has made it. */
export const generated = existsSync(file) ? await import(file) : undefined

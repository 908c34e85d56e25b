import { readdirSync, readFileSync } from "node:fs"
import { basename, join, resolve } from "node:path"

export const root = resolve(import.meta.dirname, "../..")

const files = readdirSync(join(root, "docs"), { recursive: true, encoding: "utf8" }).map((path) => `docs/${path}`)

/** The README and the manual's pages. Each one's `ts` blocks are joined into one module. */
export const pages = ["README.md", ...files]
  .filter((path) => path.endsWith(".md"))
  .map((path) => {
    const text = readFileSync(join(root, path), "utf8")
    const blocks = (start: string) =>
      [...text.matchAll(new RegExp(`^\`\`\`${start}\n(.*?)^\`\`\`$`, "gms"))].map(([, body]) => body)
    return { path, name: basename(path), text, code: blocks("ts").join("\n"), outputs: blocks("text\n// Output.*?") }
  })

/** Two pages have tests of their own: Prisma's needs a generated client, and the tutorial has several files. */
export const programs = pages.filter(({ code, name }) => code !== "" && !["prisma.md", "tutorial.md"].includes(name))

import { existsSync, readdirSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, it } from "vitest"
import { pages, programs, root } from "./pages.ts"

const index = "docs/README.md"
const examples = readdirSync(join(root, "examples")).map((name) => `examples/${name}/README.md`)
const documents = [...pages.map(({ path }) => path), "CHANGELOG.md", ...examples].filter((path) =>
  existsSync(join(root, path))
)

const proseOf = (path: string) => readFileSync(join(root, path), "utf8").replaceAll(/^```.*?^```$/gms, "")

const linksOf = (path: string) =>
  [...proseOf(path).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)\s]+))?\)/g)].map(([link, file, anchor]) => ({
    link,
    target: file === "" ? path : join(dirname(path), file),
    anchor
  }))

/** The anchors that GitHub gives a page's headings. */
const anchorsOf = (path: string) =>
  [...proseOf(path).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-")
  )

it.each(documents)("%s links only to files and headings that exist", (path) => {
  const broken = linksOf(path).filter(
    ({ target, anchor }) =>
      !existsSync(join(root, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor))
  )
  expect(broken.map(({ link }) => link)).toEqual([])
})

it("the index lists every page", () => {
  const listed = ["README.md", index, ...linksOf(index).map(({ target }) => target)]
  expect(pages.map(({ path }) => path).filter((path) => !listed.includes(path))).toEqual([])
})

it("no two pages with code share a file name, since each is run under its name", () => {
  const names = programs.map(({ name }) => name)
  expect(names).toEqual([...new Set(names)])
})

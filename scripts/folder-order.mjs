// An oxlint plugin: a folder of packages/ imports only the folders that come before it among package.json's exports.
import { readFileSync } from "node:fs"

const { name, exports } = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"))
const order = Object.keys(exports).map((subpath) => (subpath === "." ? "kernel" : subpath.slice(2)))
// What the ORMs share has no export of its own.
order.splice(order.indexOf("drizzle"), 0, "orm")

/** The folder that an import names, by its public name or as `#folder`. */
const folderOf = (specifier) => {
  if (specifier === name) return "kernel"
  if (specifier.startsWith(`${name}/`)) return specifier.slice(name.length + 1)
  if (specifier.startsWith("#")) return specifier.slice(1)
}

const create = (context) => {
  const [, own] = /.*packages[\\/]([^\\/]+)[\\/]src[\\/]/.exec(context.filename)
  const allowed = order.slice(0, order.indexOf(own))
  const check = ({ source }) => {
    const folder = typeof source?.value === "string" && folderOf(source.value)
    if (!folder || allowed.includes(folder)) return
    const message = `${own} may import only the folders above it in docs/architecture.md, and ${folder} is not one.`
    context.report({ node: source, message })
  }
  const kinds = ["ImportDeclaration", "ImportExpression", "ExportAllDeclaration", "ExportNamedDeclaration"]
  return Object.fromEntries(kinds.map((kind) => [kind, check]))
}

export default { meta: { name: "folders" }, rules: { order: { create } } }

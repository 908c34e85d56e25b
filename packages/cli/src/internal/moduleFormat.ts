import { readFileSync } from "node:fs"
import type { ResolveFnOutput, ResolveHook } from "node:module"
import { compileFunction } from "node:vm"

// In a CommonJS project tsx would turn the app's imports into `require` calls, which reach neither its TypeScript
// files nor a top-level await. So the app's own files are ES modules wherever they are written as such.

const isCommonJs = (url: URL): boolean => {
  try {
    return Boolean(compileFunction(readFileSync(url, "utf8")))
  } catch {
    return false
  }
}

/** Where a file of the app's is TypeScript or uses `import` and `export`, says that it is an ES module. */
export const withFormat = (resolved: ResolveFnOutput): ResolveFnOutput => {
  if (!resolved.url.startsWith("file:") || resolved.format === "module") return resolved
  const url = new URL(resolved.url)
  if (url.pathname.includes("/node_modules/")) return resolved
  const isModule = /\.[cm]?tsx?$/.test(url.pathname) || (url.pathname.endsWith(".js") && !isCommonJs(url))
  return isModule ? { ...resolved, format: "module" } : resolved
}

/** The same as a hook for `module.register`. */
export const resolve: ResolveHook = async (specifier, context, next) => withFormat(await next(specifier, context))

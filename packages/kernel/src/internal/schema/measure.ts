import type { ArgumentLimits } from "../../ArgumentLimits.ts"
import type { Issue } from "../../Errors.ts"

const encoder = new TextEncoder()
const needsEscapeOrBytes = /[^ !#-[\]-~]/

const tooLarge = ({ maxBytes }: ArgumentLimits): Issue => ({
  path: [],
  code: "too_large",
  message: `The arguments are larger than ${maxBytes} bytes.`
})

/** The first limit that a value passes. It stops there, so a cycle or a huge value costs no more than the limit. */
export const exceededLimit = (root: unknown, limits: ArgumentLimits, at: Issue["path"]): Issue | undefined => {
  const path = [...at]
  let bytes = 0
  const sizeOf = (text: string) =>
    text.length <= limits.maxBytes && needsEscapeOrBytes.test(text)
      ? encoder.encode(JSON.stringify(text)).length
      : text.length + 2

  const visit = (value: unknown): Issue | undefined => {
    const isContainer = typeof value === "object" && value !== null
    bytes += typeof value === "string" ? sizeOf(value) : isContainer ? 1 : String(value).length
    if (bytes > limits.maxBytes) return tooLarge(limits)
    if (!isContainer) return
    if (path.length >= limits.maxDepth) {
      return { path, code: "too_deep", message: `Nested more than ${limits.maxDepth} levels deep.` }
    }
    const isArray = Array.isArray(value)
    if (isArray && value.length > limits.maxItems) {
      return {
        path,
        code: "too_many_items",
        message: `Expected at most ${limits.maxItems} items, got ${value.length}.`
      }
    }
    for (const key of isArray ? value.keys() : Object.keys(value)) {
      bytes += typeof key === "string" ? sizeOf(key) + 2 : 1
      path.push(key)
      const issue = visit((value as Record<string, unknown>)[key])
      if (issue) return issue
      path.pop()
    }
  }
  // JSON text is measured as it stands, not as a string with its quotes escaped.
  if (typeof root === "string") {
    return root.length > limits.maxBytes || encoder.encode(root).length > limits.maxBytes ? tooLarge(limits) : undefined
  }
  return visit(root)
}

const end = "(?![^])"

const unicodeEscapes = String.raw`\\[pPu]\{[^}]*\}|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|`
const tokens = String.raw`\\u[\da-fA-F]{4}|\\x[\da-fA-F]{2}|\\c[a-zA-Z]|\\0\d|\\[^]|\[(?:\\[^]|[^\]\\])*\]|\(\?(?:<?[=!]|<[^>]*>|[a-z-]*:)|\{\d+(?:,\d*)?\}|[^]`

/**
 * A pattern that matches wherever an attempt at the given one could run into the end of the text, so that more text
 * might change its outcome. Each atom may match the end in place of itself, and the whole must reach the end.
 * There is none for back-references, the `v` flag, and lookahead inside lookbehind.
 */
export const unfinishedMatch = ({ source, flags }: RegExp): RegExp | undefined => {
  if (flags.includes("v")) return undefined
  const tokenizer = flags.includes("u") ? new RegExp(unicodeEscapes + tokens, "gu") : new RegExp(tokens, "g")
  const open: Array<{ readonly close: string; readonly isBehind: boolean }> = []
  let result = ""
  for (const token of source.match(tokenizer) ?? []) {
    const isBehind = open.at(-1)?.isBehind ?? false
    if (/^\\(?:[1-9kc]|0\d)$/.test(token)) return undefined
    if (token === "(?=" || token === "(?!") {
      if (isBehind) return undefined
      // Either the lookahead runs into the end, or the attempt goes on as if it held.
      open.push({ close: `)${end}|)`, isBehind })
      result += "(?:(?:"
    } else if (token === "(?<=" || token === "(?<!") {
      open.push({ close: isBehind ? ")" : `)|${end})`, isBehind: true })
      result += isBehind ? token : `(?:${token}`
    } else if (token.startsWith("(")) {
      open.push({ close: ")", isBehind })
      result += token.endsWith(":") ? token : "(?:"
    } else if (token === ")") result += open.pop()!.close
    else result += isBehind || /^(?:[|*+?]|\{\d.*)$/.test(token) ? token : `(?:${token}|${end})`
  }
  return new RegExp(`(?:${result})${end}`, flags)
}

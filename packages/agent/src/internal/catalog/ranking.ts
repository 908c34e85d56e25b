import type { ToolDefinition } from "effect-spec-agents/tools"

/** Makes one word of "invoice" and "invoices", and of "policy" and "policies". */
const stem = (word: string): string => word.replace(/(?<=..)(ies|(?<!s)s|es|e|y)$/, "")

const wordsOf = (text: string): ReadonlyArray<string> =>
  (
    text
      .replace(/(?<=\p{Ll})(?=\p{Lu})/gu, " ")
      .normalize("NFKD")
      .replace(/\p{Diacritic}/gu, "")
      .toLowerCase()
      .match(/\p{Ideographic}|(?:(?!\p{Ideographic})[\p{L}\p{M}])+|\p{N}+/gu) ?? []
  ).map(stem)

/** Ranks tools against a query. A rare word counts for more than a common one, and one in the name counts most. */
export const makeRanking = (
  tools: ReadonlyArray<ToolDefinition>
): ((query: string) => ReadonlyArray<ToolDefinition>) => {
  const index = new Map<string, Map<ToolDefinition, number>>()
  for (const tool of tools) {
    const about = [tool.description, tool.summary, tool.category, ...Object.keys(tool.inputSchema["properties"] ?? {})]
    const name = wordsOf(tool.name)
    const add = (word: string, weight: number) =>
      (index.get(word) ?? index.set(word, new Map()).get(word)!).set(tool, weight)
    for (const word of wordsOf(about.join(" "))) add(word, 1)
    for (const word of name) add(word, 2 + 1 / name.length)
  }

  return (query) => {
    const scores = new Map(tools.filter(({ name }) => name === query.trim()).map((tool) => [tool, Number.MAX_VALUE]))
    for (const word of new Set(wordsOf(query))) {
      const holders = index.get(word) ?? new Map<ToolDefinition, number>()
      const rarity = Math.log(1 + tools.length / holders.size)
      for (const [tool, weight] of holders) scores.set(tool, (scores.get(tool) ?? 0) + weight * rarity)
    }
    return [...scores].sort((a, b) => b[1] - a[1]).map(([tool]) => tool)
  }
}

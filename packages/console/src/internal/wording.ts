const joiners: Readonly<Record<string, string>> = { allOf: " and ", anyOf: " or ", noneOf: " or " }

/** Splits at the commas that stand outside any brackets. */
const membersOf = (list: string): ReadonlyArray<string> => {
  const members = [""]
  let depth = 0
  for (const piece of list.split(/(, |[()])/)) {
    depth += piece === "(" ? 1 : piece === ")" ? -1 : 0
    if (piece === ", " && depth === 0) members.push("")
    else members[members.length - 1] += piece
  }
  return members
}

const clause = (description: string, isNested: boolean): string => {
  const [, kind, list] = /^(allOf|anyOf|noneOf)\((.*)\)$/s.exec(description) ?? []
  if (!kind || !list) return description
  const members = membersOf(list).map((member) => clause(member, true))
  const joined = members.join(joiners[kind])
  if (kind === "noneOf") return `is not someone who ${members.length > 1 ? `(${joined})` : joined}`
  return isNested && members.length > 1 ? `(${joined})` : joined
}

/** A check's description, such as `anyOf(is staff, owns it)`, as a sentence. */
export const whoPasses = (description: string): string =>
  description === "anyone" ? "Anyone, even without signing in." : `Anyone who ${clause(description, false)}.`

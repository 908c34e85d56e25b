import type { ToolDefinition } from "./ToolContract.ts"

/** What a model is told about working with specs. A text replaces a line, and `false` drops it. */
export interface AgentConventions {
  readonly refusals: string | false
  readonly paging: string | false
  readonly cursor: string | false
  readonly ordering: string | false
  /** `{fields}` stands for the names of the fields marked as handles. */
  readonly handles: string | false
  /** `{fields}` stands for the names of the fields marked as labels. */
  readonly labels: string | false
}

const defaults: AgentConventions = {
  refusals:
    'A result with "error" is a refusal. Mend invalid_arguments from its issues and call again. Do not retry or work around not_permitted or denied: tell the user.',
  paging:
    'A list comes in pages. While "hasNext" is true there are more items: ask for the next "page", or narrow the request.',
  cursor:
    'A list that takes a "cursor" has no page numbers. While "hasNext" is true, send its "nextCursor" as "cursor", with the other arguments unchanged.',
  ordering: '"ordering" is an array of sort names. Put "-" before a name to sort descending.',
  handles: "The values of {fields} are ids. Pass them back exactly as given, and never make one up.",
  labels: "When you mention a record to the user, call it by its {fields}."
}

/** The lines that these tools need, or `""` if they need none. */
const render = (tools: ReadonlyArray<ToolDefinition<unknown>>, overrides: Partial<AgentConventions> = {}): string => {
  const { refusals, paging, cursor, ordering, handles, labels } = { ...defaults, ...overrides }
  const traits = tools.map((tool) => tool.traits)
  const naming = (line: string | false, kind: "handles" | "labels") => {
    const fields = [...new Set(traits.flatMap((trait) => trait[kind] ?? []))].map((name) => JSON.stringify(name))
    return fields.length > 0 && line && line.replaceAll("{fields}", () => fields.join(", "))
  }
  return [
    traits.some(({ refuses }) => refuses) && refusals,
    traits.some((trait) => trait.paged && !trait.cursor) && paging,
    traits.some((trait) => trait.cursor) && cursor,
    traits.some(({ sorted }) => sorted) && ordering,
    naming(handles, "handles"),
    naming(labels, "labels")
  ]
    .filter(Boolean)
    .join("\n")
}

export const AgentConventions: { readonly defaults: AgentConventions; readonly render: typeof render } = {
  defaults,
  render
}

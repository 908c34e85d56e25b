import { printable } from "#kernel"

/** HTML or XML that was written here, as opposed to text. */
export interface Markup {
  readonly source: string
}

export type Content = Markup | string | number | false | undefined | ReadonlyArray<Content>

const sourceOf = (content: Content): string => {
  if (content === false || content === undefined) return ""
  if (typeof content === "object") return "source" in content ? content.source : content.map(sourceOf).join("")
  return printable(String(content)).replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`)
}

/** A template in which every value stays text, between tags or in a quoted attribute, unless it is itself markup. */
export const markup = (parts: TemplateStringsArray, ...values: ReadonlyArray<Content>): Markup => ({
  source: parts.map((part, at) => part + sourceOf(values[at])).join("")
})

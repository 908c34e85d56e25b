import type { ApprovalPreview, PreviewedChange } from "effect-spec-agents/agent"

const fieldLines = ({ before, after }: PreviewedChange): ReadonlyArray<string> =>
  Object.keys({ ...before, ...after }).flatMap((name) => {
    const [was, is] = [before, after].map((row) => JSON.stringify(row?.[name]) ?? "(none)")
    return was === is ? [] : [`      ${JSON.stringify(name)}: ${was} -> ${is}\n`]
  })

/** The fields that a preview changes, one on a line. */
export const difference = ({ changes }: ApprovalPreview): string =>
  changes
    .flatMap((change) => [`    ${change.summary}: ${JSON.stringify(change.arguments)}\n`, ...fieldLines(change)])
    .join("")

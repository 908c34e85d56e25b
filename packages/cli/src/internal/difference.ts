import type { PendingApproval, PreviewedChange } from "effect-spec-agents/agent"

const fieldLines = ({ before, after }: PreviewedChange): ReadonlyArray<string> =>
  Object.keys({ ...before, ...after }).flatMap((name) => {
    const [was, is] = [before, after].map((row) => JSON.stringify(row?.[name]) ?? "(none)")
    return was === is ? [] : [`      ${JSON.stringify(name)}: ${was} -> ${is}\n`]
  })

const callLine = ({ summary, arguments: args }: Pick<PreviewedChange, "summary" | "arguments">): string =>
  `${summary}: ${JSON.stringify(args)}\n`

/** What an approval asks for, and the fields that it changes. Each row is headed by its call, unless that is just above. */
export const difference = (approval: PendingApproval): string => {
  const [asked, changes] = [callLine(approval), approval.preview?.changes ?? []]
  const rows = changes.flatMap((change, at) => [
    ...(at === 0 && callLine(change) === asked ? [] : [`    ${callLine(change)}`]),
    ...fieldLines(change)
  ])
  return `  approval ${asked}${rows.join("")}`
}

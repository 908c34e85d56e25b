import type { ReactNode } from "react"
import type { Approval, Change } from "../api/wire.ts"
import { inWords } from "../parts/format.ts"
import { Notice } from "../parts/states.tsx"

type Exposure = NonNullable<Approval["exposure"]>
export type Origin = Exposure["origins"][number]

const nameOf = ({ kind, name }: Exposure["sources"][number]) =>
  kind === "tool" ? `the result of "${inWords(name)}"` : `the ${kind} "${name}"`

const reasons: Record<Exposure["reason"], string> = {
  write: "This change needs approval because the agent has read text that someone else wrote",
  leaves_app: "This could send private data out of the app, and the agent has read text that someone else wrote",
  policy: "Before it asked, the agent read text that someone else wrote"
}

/** Why a call waits after untrusted text, and where that text was. */
export const WhyAsked = ({ exposure: { reason, sources } }: { exposure: Exposure }) => (
  <Notice tone="warn">
    <strong>{reasons[reason]}:</strong> <bdi>{sources.map(nameOf).join(", ")}</bdi>. Check that this is what was wanted.
  </Notice>
)

const Mark = ({ from, source, field }: Origin) => {
  const where = source && `${nameOf(source)}${field ? `, field ${field}` : ""}`
  const words = {
    user: "From the user's own words",
    trusted: `From ${where ?? "the app"}`,
    untrusted: `Only in untrusted text${where ? `: ${where}` : ""}`,
    nowhere: "Not found in the conversation"
  }
  return <small className={`origin ${from === "untrusted" ? "badge bad" : "muted"}`}>{words[from]}</small>
}

/** What stands beside each value of some arguments. */
export const marksOf =
  (origins: ReadonlyArray<Origin>) =>
  (path: ReadonlyArray<string>): ReactNode => {
    const origin = origins.find((origin) => JSON.stringify(origin.path) === JSON.stringify(path))
    return origin && <Mark {...origin} />
  }

/** The origins of each change's arguments. A step is one change, or in a bulk call one for each of its `items`. */
export const byChange = (
  changes: ReadonlyArray<Change>,
  origins: ReadonlyArray<Origin>
): ReadonlyArray<ReadonlyArray<Origin>> => {
  const all: Array<ReadonlyArray<Origin>> = []
  for (let step = 1; all.length < changes.length; step++) {
    const own = origins.filter((origin) => (origin.step ?? 1) === step)
    const ofItems = own.filter(({ path }) => path[0] === "items")
    if (ofItems.length === 0 || "items" in changes[all.length]!.arguments) all.push(own)
    else {
      const first = all.length
      for (const { path, ...origin } of ofItems) {
        const at = first + Number(path[1])
        all[at] = [...(all[at] ?? []), { ...origin, path: path.slice(2) }]
      }
    }
  }
  return all
}

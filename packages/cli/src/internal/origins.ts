import type { Trust } from "effect-spec-agents/agent"

const placeOf = ({ source, field, callId }: Trust.Origin): string => {
  if (!source) return ""
  if (source.kind !== "tool") return ` (${source.kind} ${JSON.stringify(source.name)})`
  return ` (${field === undefined ? "" : `${JSON.stringify(field)} of `}${source.name}, call ${callId})`
}

const words: Record<Trust.Origin["from"], string> = {
  user: "the user's own words",
  trusted: "a trusted source",
  untrusted: "ONLY UNTRUSTED TEXT",
  nowhere: "nowhere in the conversation"
}

/** Why a call waits, and where each of its arguments came from, one on a line. */
export const origins = ({ message, origins }: Trust.Exposure): string =>
  [
    `    ${message}\n`,
    ...origins.map((origin) => {
      const name = `${origin.step ? `step ${origin.step}, ` : ""}${JSON.stringify(origin.path.join("."))}`
      return `      ${name} is from ${words[origin.from]}${placeOf(origin)}\n`
    })
  ].join("")

import { Headset } from "lucide-react"
import type { Interjection } from "./turns.ts"

const changeOfHands = ({ author, becomes }: Interjection) => {
  if (becomes === "with_agent") return `${author ?? "Staff"} handed this back to the agent.`
  return author ? `${author} took over from the agent.` : "The agent handed this over to staff."
}

/** What staff said and did after a turn. */
export const Interjections = ({ all }: { all: ReadonlyArray<Interjection> }) =>
  all.map((one) =>
    one.becomes ? (
      <p key={one.seq} className="change-of-hands muted">
        {changeOfHands(one)}
      </p>
    ) : (
      <div key={one.seq} className="card staff-reply">
        <span className="row label">
          <Headset /> {one.author} (staff)
        </span>
        <p className="text">{one.text}</p>
      </div>
    )
  )

import { Paperclip } from "lucide-react"
import { path, send } from "../api/http.ts"
import { useMutation } from "@tanstack/react-query"
import { type Followed, isUnderWay, resumeRun } from "../api/runs.ts"
import { useWrite } from "../api/write.ts"
import { ApprovalCard } from "../approvals/ApprovalCard.tsx"
import { Problem } from "../parts/states.tsx"
import { Value } from "../parts/values.tsx"
import type { Outgoing } from "./drafts.ts"
import { Transcript } from "./Transcript.tsx"
import type { Turn } from "./turns.ts"

const Download = ({ id, name }: Turn["files"][number]) => {
  const download = useMutation({
    mutationFn: async () => {
      const href = URL.createObjectURL(await (await send(path`/attachments/${id}`)).blob())
      Object.assign(document.createElement("a"), { href, download: name }).click()
      URL.revokeObjectURL(href)
    }
  })
  return (
    <>
      <button className="chip" onClick={() => download.mutate()}>
        <Paperclip /> {name}
      </button>
      <Problem error={download.error} />
    </>
  )
}

const Continue = ({ runId }: { runId: string }) => {
  const goOn = useWrite(`runs/${runId}/resume`, () => resumeRun(runId))
  return (
    <>
      <button onClick={() => goOn.send()}>Continue</button>
      <Problem error={goOn.error} />
    </>
  )
}

/** The same prompt again could have the model repeat the calls that the failed turn did make. */
const retryOf = ({ prompt, files, parts }: Turn): Outgoing =>
  parts.some(({ type }) => type === "call")
    ? { prompt: `Please finish this, without repeating what is already done: ${prompt}`, attachments: [] }
    : { prompt, attachments: files.map(({ id }) => id) }

interface Props {
  readonly turns: ReadonlyArray<Turn>
  readonly followed: ReadonlyMap<string, Followed>
  /** Absent while no run can start. */
  readonly retry: ((message: Outgoing) => unknown) | undefined
}

/** A conversation as its owner has it, with the means to decide, continue and retry. */
export const OwnTranscript = ({ turns, followed, retry }: Props) => {
  const actionOf = (turn: Turn) => {
    if (turn.run?.status === "step_limit") return <Continue runId={turn.runId} />
    if (turn.run?.status !== "failed" || turn.run.error?.code === "prompt_refused") return undefined
    const message = retryOf(turn)
    const isRetried = turns.slice(turns.indexOf(turn) + 1).some(({ prompt }) => prompt === message.prompt)
    return (
      !isRetried && (
        <button disabled={!retry} onClick={() => retry?.(message)}>
          Try again
        </button>
      )
    )
  }
  const below = ({ runId }: Turn) => {
    const { run, error } = followed.get(runId) ?? {}
    return (
      <>
        {run?.output !== undefined && (
          <div className="card padded">
            <Value value={run.output} />
          </div>
        )}
        {isUnderWay(run?.status) && run?.approvals.length === 0 && (
          <span className="working" role="status" aria-label="Working">
            <i />
            <i />
            <i />
          </span>
        )}
        <Problem error={error} />
      </>
    )
  }
  return <Transcript turns={turns} slots={{ File: Download, Approval: ApprovalCard, below, actionOf }} />
}

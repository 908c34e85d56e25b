import { useMutation } from "@tanstack/react-query"
import { Activity, Brain, Paperclip, Wrench } from "lucide-react"
import { memo, type ReactNode } from "react"
import { useIsOverseeing } from "../api/address.ts"
import { path, send } from "../api/http.ts"
import { inWords, isObject } from "../parts/format.ts"
import { Fold, Status } from "../parts/layout.tsx"
import { Problem } from "../parts/states.tsx"
import { Code, Value } from "../parts/values.tsx"
import { RunLink } from "../runs/RunLink.tsx"
import { Interjections } from "./Interjections.tsx"
import { Markdown } from "./Markdown.tsx"
import type { Call, Turn } from "./turns.ts"

const statusOf = ({ outcome, approvalId }: Call, isLive: boolean) => {
  if (!outcome) return isLive ? (approvalId ? "awaiting_approval" : "running") : "cancelled"
  if (!outcome.isFailure) return "completed"
  const error = isObject(outcome.result) && outcome.result["error"]
  return isObject(error) && typeof error["code"] === "string" ? error["code"] : "failed"
}

const CallCard = ({ call, isLive }: { call: Call; isLive: boolean }) => (
  <Fold
    className="card call"
    summary={
      <>
        <Wrench />
        <span className="grow clip">{inWords(call.tool)}</span>
        <Status code={statusOf(call, isLive)} />
      </>
    }
  >
    <h2 className="label">Arguments</h2>
    <Value value={call.arguments} />
    {call.outcome && (
      <>
        <h2 className="label">Result</h2>
        <Code value={call.outcome.result} />
      </>
    )}
  </Fold>
)

const File = ({ id, name }: Turn["files"][number]) => {
  const download = useMutation({
    mutationFn: async () => {
      const href = URL.createObjectURL(await (await send(path`/attachments/${id}`)).blob())
      Object.assign(document.createElement("a"), { href, download: name }).click()
      URL.revokeObjectURL(href)
    }
  })
  return (
    <>
      <button className="chip" disabled={useIsOverseeing()} onClick={() => download.mutate()}>
        <Paperclip /> {name}
      </button>
      <Problem error={download.error} />
    </>
  )
}

export const TurnView = memo(
  ({ turn, isLive = false, children }: { turn: Turn; isLive?: boolean; children?: ReactNode }) => (
    <article className="turn">
      <div className="said">
        {turn.prompt && <p className="bubble text">{turn.prompt}</p>}
        {turn.files.map((file) => (
          <File key={file.id} {...file} />
        ))}
      </div>
      {turn.parts.map((part, at) => {
        if (part.type === "call") return <CallCard key={at} call={part} isLive={isLive} />
        if (part.type === "text") return <Markdown key={at} text={part.text} />
        return (
          <Fold
            key={at}
            className="muted"
            summary={
              <>
                <Brain /> Reasoning
              </>
            }
          >
            <p className="text">{part.text}</p>
          </Fold>
        )
      })}
      {children}
      {!isLive && (
        <RunLink className="back" runId={turn.runId}>
          <Activity /> View run
        </RunLink>
      )}
      <Interjections all={turn.interjections} />
    </article>
  )
)

import type { PendingApproval, Run } from "effect-spec-agents/agent"
import { Activity, Brain, Paperclip, Wrench } from "lucide-react"
import { type ComponentType, Fragment, type ReactNode } from "react"
import { mayGoOn } from "../api/runs.ts"
import { plainly, plainlyOfCall } from "../parts/failures.ts"
import { inWords, isObject } from "../parts/format.ts"
import { Fold, Status } from "../parts/layout.tsx"
import { Notice } from "../parts/states.tsx"
import { Code, Value } from "../parts/values.tsx"
import { RunLink } from "../runs/RunLink.tsx"
import { Interjections } from "./Interjections.tsx"
import { Markdown } from "./Markdown.tsx"
import type { Call, Ending, Part, Turn } from "./turns.ts"

/** What only some readers of a turn have. */
export interface Slots {
  readonly File?: ComponentType<Turn["files"][number]>
  /** Drawn under the call that asked for it. */
  readonly Approval?: ComponentType<{ approval: PendingApproval }>
  readonly below?: (turn: Turn) => ReactNode
  /** A button for the notice of how the turn ended. */
  readonly actionOf?: (turn: Turn) => ReactNode
}

const failureOf = ({ outcome }: Call) => {
  if (!outcome?.isFailure) return undefined
  const { code, message } = isObject(outcome.result) && isObject(outcome.result["error"]) ? outcome.result["error"] : {}
  return { code: typeof code === "string" ? code : "failed", message: typeof message === "string" ? message : "" }
}

const statusOf = (call: Call, status: Run["status"] | undefined) => {
  if (!call.outcome) return status === "step_limit" ? "waiting" : mayGoOn(status) ? status! : "cancelled"
  const code = failureOf(call)?.code ?? "completed"
  return code === "internal" ? "failed" : code
}

const CallCard = ({ call, status }: { call: Call; status: string }) => {
  const failure = failureOf(call)
  return (
    <Fold
      className="card call"
      summary={
        <>
          <Wrench />
          <span className="grow">{inWords(call.tool)}</span>
          <Status code={status} />
        </>
      }
    >
      <h2 className="label">Arguments</h2>
      <Value value={call.arguments} />
      {call.outcome && (
        <>
          <h2 className="label">{call.outcome.isPlanned ? "Expected result" : "Result"}</h2>
          {failure ? <p className="text">{plainlyOfCall(failure)}</p> : <Code value={call.outcome.result} />}
        </>
      )}
    </Fold>
  )
}

const Said = ({ part: { type, text } }: { part: Exclude<Part, Call> }) =>
  type === "text" ? (
    <Markdown text={text} />
  ) : (
    <Fold
      className="muted"
      summary={
        <>
          <Brain /> Reasoning
        </>
      }
    >
      <p className="text">{text}</p>
    </Fold>
  )

const FileName = ({ name }: Turn["files"][number]) => (
  <span className="row muted">
    <Paperclip /> {name}
  </span>
)

const endings: Partial<Record<Run["status"], string>> = {
  cancelled: "Stopped.",
  truncated: "The reply was cut off at the model's length limit.",
  step_limit: "The agent has taken as many steps as it may at once.",
  failed: "The agent could not answer."
}

const EndNotice = ({ run: { status, error }, action }: { run: Ending; action: ReactNode }) =>
  endings[status] && (
    <Notice tone={status === "failed" ? "bad" : "neutral"} action={action}>
      {error ? plainly(error) : endings[status]}
    </Notice>
  )

interface Props {
  readonly turn: Turn
  /** What became of the calls that were steps of a plan. */
  readonly fates: ReadonlyMap<string, string>
  readonly slots?: Slots | undefined
}

export const TurnView = ({ turn, fates, slots: { File = FileName, Approval, below, actionOf } = {} }: Props) => (
  <article className="turn">
    <div className="said">
      {turn.prompt && <p className="bubble text">{turn.prompt}</p>}
      {turn.files.map((file) => (
        <File key={file.id} {...file} />
      ))}
    </div>
    {turn.parts.map((part, at) =>
      part.type === "call" ? (
        <Fragment key={`call ${part.id}`}>
          <CallCard call={part} status={fates.get(part.id) ?? statusOf(part, turn.run?.status)} />
          {Approval && part.approvals?.map((approval) => <Approval key={approval.id} approval={approval} />)}
        </Fragment>
      ) : (
        <Said key={at} part={part} />
      )
    )}
    {below?.(turn)}
    {turn.run && <EndNotice run={turn.run} action={actionOf?.(turn)} />}
    <RunLink className="back" runId={turn.runId}>
      <Activity /> View run
    </RunLink>
    <Interjections all={turn.interjections} />
  </article>
)

import { useQuery } from "@tanstack/react-query"
import * as Equal from "effect/Equal"
import { Bot, Globe, Play } from "lucide-react"
import { useState } from "react"
import { Link } from "wouter"
import { catalog, type Operation } from "../api/catalog.ts"
import { ApiError, issuesOf, path as pathTo } from "../api/http.ts"
import type { Json } from "../api/wire.ts"
import { hashOf, isInDoubt, useWrite, type Write } from "../api/write.ts"
import { plainly } from "../parts/failures.ts"
import { handsFocusOn } from "../parts/focus.ts"
import { duration, inWords } from "../parts/format.ts"
import { blankOf, type FormSchema } from "../parts/formSchema.ts"
import { Page } from "../parts/layout.tsx"
import { SchemaForm } from "../parts/SchemaForm.tsx"
import { Loaded, Notice, Problem } from "../parts/states.tsx"
import { Code, Value } from "../parts/values.tsx"
import { type Answer, callSpec, Refused } from "./callSpec.ts"

export const Kind = ({ kind }: Pick<Operation, "kind">) => (
  <span className={`badge ${kind === "service" ? "warn" : ""}`}>{kind === "service" ? "Writes" : "Reads"}</span>
)

const reveal = (element: HTMLElement | null) => void element?.scrollIntoView({ block: "nearest" })

const Result = ({ name, answer: { status, millis, body } }: { name: string; answer: Answer }) => {
  const isRefusal = status !== 200
  const agentView = useQuery({
    queryKey: ["agent view", name, body],
    queryFn: async () =>
      isRefusal ? body : (await catalog((specs) => specs.get_agent_view({ name, output: body }))).output,
    gcTime: 0
  })
  return (
    <>
      <div className="pair" ref={isRefusal ? undefined : reveal}>
        <section className="card padded stack" aria-label="As an HTTP client sees it">
          <h2 className="row">
            <Globe />
            <span className="grow">As an HTTP client sees it</span>
            <span className={`badge ${isRefusal ? "bad" : "good"}`}>
              {status} · {duration(millis)}
            </span>
          </h2>
          <Code value={body} other={agentView.data} />
        </section>
        <section className="card padded stack" aria-label="As an agent sees it">
          <h2 className="row">
            <Bot /> As an agent sees it
          </h2>
          <Loaded query={agentView}>{(view) => <Code value={view} other={body} />}</Loaded>
        </section>
      </div>
      <p className="muted">Both come from one call. What differs is marked.</p>
    </>
  )
}

/** What became of a write, or why a call failed. A second write of the same arguments takes a button of its own. */
const Outcome = ({ call, isWrite, isCurrent }: { call: Write<Json, Answer>; isWrite: boolean; isCurrent: boolean }) => {
  const { data, error } = call
  const anew = (
    <button
      ref={handsFocusOn}
      onClick={() => {
        call.forget()
        call.reset()
      }}
    >
      Start a new call
    </button>
  )
  if (isWrite && data) {
    return (
      <Notice tone="good" action={anew}>
        Done.{call.isRepeat && " This repeated an earlier call that got no answer, so it was made only once."}
      </Notice>
    )
  }
  if (error instanceof Refused && error.code === "approval_required") {
    const request = error.approvalId && (
      <Link className="button" href={pathTo`/approvals/${error.approvalId}`}>
        View request
      </Link>
    )
    return (
      <Notice tone="warn" action={request}>
        This needs approval, and nothing has run. Once it is approved, send it again.
      </Notice>
    )
  }
  if (!isWrite || !isInDoubt(error)) return <Problem error={error} />
  if (!isCurrent)
    return <Notice tone="warn">The last call may have gone through. With other arguments, this is another one.</Notice>
  return isUnknown(error) ? (
    <Notice tone="warn" action={anew}>
      {plainly(error)}
    </Notice>
  ) : (
    <Notice tone="warn">
      No result came, so this may have gone through. Press Call again to find out: it will not be done twice.
    </Notice>
  )
}

const isUnknown = (error: unknown): error is ApiError => error instanceof ApiError && error.code === "outcome_unknown"

export const SpecPage = ({ operation }: { operation: Operation }) => {
  const { name, path, kind, description, permissions, approval, preconditions } = operation
  const schema = operation.inputSchema as FormSchema
  const isWrite = kind === "service"
  const [args, setArgs] = useState<Json>(blankOf(schema) ?? {})
  // Named by its arguments, so a refund whose answer was lost is still the same one after others have been made.
  const call = useWrite(`specs/${name}/${hashOf(args)}`, (args: Json, delivery) => callSpec(path, args, delivery))
  // An outcome is shown only beside the arguments that it is about.
  const isCurrent = Equal.equals(call.input, args)
  const isHeld = call.isPending || (isWrite && isCurrent && (call.data !== undefined || isUnknown(call.error)))
  const answer = call.error instanceof Refused ? isCurrent && call.error.answer : call.data
  return (
    <Page title={inWords(name)} lead={description} back="/specs" actions={<Kind kind={kind} />}>
      <div className="card padded">
        <Value
          value={{
            whoMayCallIt: permissions,
            ...(approval && { whoMustApprove: approval }),
            ...(preconditions.length > 0 && { refusedWhen: preconditions }),
            route: `POST ${path}`
          }}
        />
      </div>
      <form
        className="card padded stack"
        aria-label="Arguments"
        onSubmit={(event) => {
          event.preventDefault()
          if (!isHeld) void call.send(args)
        }}
      >
        <SchemaForm schema={schema} value={args} set={setArgs} issues={issuesOf(call.error)} />
        <div className="row">
          <button className="primary" aria-disabled={isHeld}>
            <Play /> Call
          </button>
          <span className="muted">{isWrite ? "This changes real data, as you." : "This only reads, as you."}</span>
        </div>
      </form>
      {(isCurrent || isInDoubt(call.error)) && <Outcome call={call} isWrite={isWrite} isCurrent={isCurrent} />}
      {answer && <Result name={name} answer={answer} />}
    </Page>
  )
}

import { useMutation, useQuery } from "@tanstack/react-query"
import type { Refusal } from "effect-spec-agents"
import { Bot, Globe, Play } from "lucide-react"
import { useState } from "react"
import { catalog, type Operation } from "../api/catalog.ts"
import { exchange } from "../api/http.ts"
import type { JsonObject } from "../api/wire.ts"
import { duration, inWords } from "../parts/format.ts"
import { blankOf, type FormSchema } from "../parts/formSchema.ts"
import { Page } from "../parts/layout.tsx"
import { SchemaForm } from "../parts/SchemaForm.tsx"
import { Loaded, Problem } from "../parts/states.tsx"
import { Code, Value } from "../parts/values.tsx"

interface Answer {
  readonly status: number
  readonly millis: number
  readonly body: JsonObject
}

export const Kind = ({ kind }: Pick<Operation, "kind">) => (
  <span className={`badge ${kind === "service" ? "warn" : ""}`}>{kind === "service" ? "Writes" : "Reads"}</span>
)

const reveal = (element: HTMLElement | null) => void element?.scrollIntoView({ block: "nearest" })

const Result = ({
  name,
  answer: { status, millis, body },
  error
}: {
  name: string
  answer: Answer
  error: Refusal.Refusal["error"] | undefined
}) => {
  const agentView = useQuery({
    queryKey: ["agent view", name, body],
    queryFn: async () =>
      error ? body : (await catalog((specs) => specs.get_agent_view({ name, output: body }))).output,
    gcTime: 0
  })
  return (
    <>
      {error?.code === "approval_required" ? (
        <p className="notice warn" role="status">
          This needs approval, and nothing has run. Once it is approved, send it again.
        </p>
      ) : (
        <Problem error={error && new Error(error.message)} />
      )}
      <div className="pair" ref={error ? undefined : reveal}>
        <section className="card padded stack" aria-label="As an HTTP client sees it">
          <h2 className="row">
            <Globe />
            <span className="grow">As an HTTP client sees it</span>
            <span className={`badge ${error ? "bad" : "good"}`}>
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

export const SpecPage = ({ operation }: { operation: Operation }) => {
  const { name, path, kind, description, permissions, approval, preconditions } = operation
  const schema = operation.inputSchema as FormSchema
  const [args, setArgs] = useState(blankOf(schema))
  const call = useMutation({
    mutationFn: async (): Promise<Answer> => {
      const startedAt = performance.now()
      const response = await exchange(path, { method: "POST", json: args })
      return { status: response.status, body: await response.json(), millis: performance.now() - startedAt }
    }
  })
  const error =
    call.data?.status === 200 ? undefined : (call.data?.body["error"] as Refusal.Refusal["error"] | undefined)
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
          if (!call.isPending) call.mutate()
        }}
      >
        <SchemaForm schema={schema} value={args} set={setArgs} issues={error?.issues ?? []} />
        <div className="row">
          <button className="primary" aria-disabled={call.isPending}>
            <Play /> Call
          </button>
          <span className="muted">
            {kind === "service" ? "This changes real data, as you." : "This only reads, as you."}
          </span>
        </div>
      </form>
      <Problem error={call.error} />
      {call.data && <Result name={name} answer={call.data} error={error} />}
    </Page>
  )
}

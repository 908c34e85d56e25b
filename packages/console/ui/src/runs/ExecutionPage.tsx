import { useQueries, useQuery } from "@tanstack/react-query"
import type { Execution, ExecutionStep, Question } from "effect-spec-agents/workflows"
import { useState } from "react"
import { keepFresh } from "../api/conversations.ts"
import { issuesOf, path, post, request } from "../api/http.ts"
import { eventsOf } from "../api/runs.ts"
import type { Approval } from "../api/wire.ts"
import { useWrite } from "../api/write.ts"
import { ApprovalCard, useApproval } from "../approvals/ApprovalCard.tsx"
import { count, duration, inWords, tokensOf } from "../parts/format.ts"
import { blankOf, type FormSchema } from "../parts/formSchema.ts"
import { Figures, Page, Status } from "../parts/layout.tsx"
import { SchemaForm } from "../parts/SchemaForm.tsx"
import { Loaded, Problem } from "../parts/states.tsx"
import { Value } from "../parts/values.tsx"
import { executionSpans } from "./executionSpans.ts"
import { scaleOf } from "./scale.ts"
import { spansOf } from "./spans.ts"
import { costInWords, sumOf, useNow, wholeCost } from "./trace.ts"
import { Waterfall } from "./Waterfall.tsx"

const Asked = ({ url, question, refresh }: { url: string; question: Question; refresh: () => unknown }) => {
  const schema = question.schema as FormSchema
  const [value, set] = useState(blankOf(schema))
  // An answer that was lost or came too late is looked up too: the question may have one all the same.
  const answer = useWrite(url, (given: typeof value, delivery) => post(url, given, delivery), {
    onSuccess: refresh,
    onError: refresh
  })
  const error = answer.input === value ? answer.error : null
  return (
    <form
      className="card padded stack"
      onSubmit={(event) => {
        event.preventDefault()
        if (!answer.isPending) void answer.send(value)
      }}
    >
      <h2 className="text">{question.question}</h2>
      <SchemaForm schema={schema} value={value} set={set} issues={issuesOf(error)} />
      <Problem error={error} />
      <div>
        <button className="primary">Send answer</button>
      </div>
    </form>
  )
}

const Answered = ({ step: { name, answer } }: { step: ExecutionStep }) => (
  <section className="card padded stack answered">
    <h2 className="text">{name}</h2>
    <Value value={{ answer: answer ?? null }} />
  </section>
)

const Awaited = ({ id }: { id: string }) => (
  <Loaded query={useApproval(id)}>{(approval: Approval) => <ApprovalCard approval={approval} />}</Loaded>
)

/** The cost and the spans of the agents' runs, by id, as of each one's last pause or end. */
const useAgents = (steps: ReadonlyArray<ExecutionStep>, now: number) => {
  const agents = steps.flatMap(({ runId, status, approvalId }) => (runId ? { runId, status, approvalId } : []))
  const costs = useQueries({
    queries: agents.map(({ runId, status, approvalId }) => ({
      queryKey: ["whole cost", runId, status, approvalId],
      queryFn: () => wholeCost(runId, status === "running" ? [] : undefined),
      staleTime: Infinity
    }))
  })
  const events = useQueries({
    queries: agents.map(({ runId, status }) => ({
      queryKey: ["events", runId],
      queryFn: () => eventsOf(runId),
      // The stream of a run that works would hold one of the browser's few connections.
      enabled: status !== "running"
    }))
  })
  return new Map(
    agents.map(({ runId, status }, at) => {
      const present = {
        now,
        status: status === "waiting" || status === "running" ? "awaiting_approval" : undefined
      } as const
      return [runId, { usd: costs[at]?.data, spans: spansOf(events[at]?.data ?? [], undefined, present) }]
    })
  )
}

const Details = ({ execution, refresh }: { execution: Execution; refresh: () => unknown }) => {
  const { id, status, usage, error, steps, questions, args, result, endedAt, createdAt } = execution
  const now = useNow(!endedAt)
  const agents = useAgents(steps, now)
  const spans = executionSpans(execution, now, agents)
  const scale = scaleOf(spans)
  const costs = [...agents.values()].map(({ usd }) => usd)

  // A card stays where it is once it is decided, to say what came of that.
  const [approvalIds, setApprovalIds] = useState<ReadonlyArray<string>>([])
  const added = steps.flatMap(({ approvalId }) => (approvalId && !approvalIds.includes(approvalId) ? approvalId : []))
  if (added.length > 0) setApprovalIds([...approvalIds, ...added])

  return (
    <>
      <Problem error={error} />
      <Figures
        figures={{
          Status: <Status code={status} />,
          "Total time": duration(Math.max(0, (endedAt ? Date.parse(endedAt) : now) - Date.parse(createdAt))),
          "Working time": duration(scale.length),
          Tokens: count(tokensOf(usage)),
          Cost: costInWords(costs.every((usd) => usd !== undefined) ? sumOf(costs) : undefined)
        }}
      />
      {approvalIds.map((id) => (
        <Awaited key={id} id={id} />
      ))}
      {steps.map((step) => {
        const question = questions.find(({ id }) => id === step.id)
        const url = path`/executions/${id}/questions/${step.id}`
        if (question) return <Asked key={step.id} url={url} question={question} refresh={refresh} />
        return step.answer !== undefined && <Answered key={step.id} step={step} />
      })}
      <Waterfall spans={spans} scale={scale} />
      <div className="card padded">
        <Value value={{ arguments: args, ...(result !== undefined && { result }) }} />
      </div>
    </>
  )
}

export const ExecutionPage = ({ id }: { id: string }) => {
  const query = useQuery({
    queryKey: ["execution", id],
    queryFn: () => request<Execution>(path`/executions/${id}`),
    refetchInterval: (query) => !query.state.data?.endedAt && keepFresh(query) && 1000
  })
  const refresh = () => query.refetch()
  const cancel = useWrite(
    `executions/${id}`,
    (_: void, delivery) => post(path`/executions/${id}/cancel`, {}, delivery),
    {
      onSuccess: refresh,
      onError: refresh
    }
  )
  const isOpen = query.data !== undefined && !query.data.endedAt
  return (
    <Page
      title={inWords(query.data?.workflow ?? "workflow")}
      back="/runs"
      lead={<span className="mono">{id}</span>}
      actions={
        isOpen && (
          <button onClick={() => confirm("Cancel this workflow? What it has done so far stays done.") && cancel.send()}>
            Cancel workflow
          </button>
        )
      }
    >
      {isOpen && <Problem error={cancel.error} />}
      <Loaded query={query}>{(execution) => <Details key={id} execution={execution} refresh={refresh} />}</Loaded>
    </Page>
  )
}

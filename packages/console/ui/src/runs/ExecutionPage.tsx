import { useMutation, useQueries, useQuery } from "@tanstack/react-query"
import type { Execution, Question } from "effect-spec-agents/workflows"
import { useState } from "react"
import { ApiError, path, post, request } from "../api/http.ts"
import { count, duration, inWords, tokensOf } from "../parts/format.ts"
import { blankOf, type FormSchema } from "../parts/formSchema.ts"
import { Figures, Page, Status } from "../parts/layout.tsx"
import { SchemaForm } from "../parts/SchemaForm.tsx"
import { Loaded, Problem } from "../parts/states.tsx"
import { Value } from "../parts/values.tsx"
import { wholeCost } from "./costs.ts"
import { executionSpans } from "./executionSpans.ts"
import { scaleOf } from "./spans.ts"
import { Waterfall } from "./Waterfall.tsx"

const Asked = ({
  executionId,
  question,
  onAnswered
}: {
  executionId: string
  question: Question
  onAnswered: () => unknown
}) => {
  const schema = question.schema as FormSchema
  const [value, set] = useState(blankOf(schema))
  const answer = useMutation({
    mutationFn: () => post(path`/executions/${executionId}/questions/${question.id}`, value),
    onSuccess: onAnswered
  })
  return (
    <form
      className="card padded stack"
      onSubmit={(event) => {
        event.preventDefault()
        if (!answer.isPending) answer.mutate()
      }}
    >
      <h2 className="text">{question.question}</h2>
      <SchemaForm
        schema={schema}
        value={value}
        set={set}
        issues={answer.error instanceof ApiError ? answer.error.issues : []}
      />
      <Problem error={answer.error} />
      <div>
        <button className="primary">Send answer</button>
      </div>
    </form>
  )
}

export const ExecutionPage = ({ id }: { id: string }) => {
  const query = useQuery({
    queryKey: ["execution", id],
    queryFn: () => request<Execution>(path`/executions/${id}`),
    refetchInterval: ({ state }) => state.data !== undefined && !state.data.endedAt && 1000
  })
  const ended = query.data?.steps.flatMap(({ runId, endedAt }) => (runId && endedAt ? [runId] : [])) ?? []
  const sums = useQueries({
    queries: ended.map((id) => ({ queryKey: ["whole cost", id], queryFn: () => wholeCost(id), staleTime: Infinity }))
  })
  const costs = new Map(ended.map((id, at) => [id, sums[at]?.data ?? null]))
  return (
    <Page title={inWords(query.data?.workflow ?? "workflow")} back="/runs" lead={<span className="mono">{id}</span>}>
      <Loaded query={query}>
        {(execution) => {
          const { status, usage, error, questions, args, result } = execution
          const spans = executionSpans(execution, query.dataUpdatedAt, costs)
          const scale = scaleOf(spans)
          return (
            <>
              <Problem error={error && new Error(error.message)} />
              <Figures
                figures={{
                  Status: <Status code={status} />,
                  "Working time": duration(scale.length),
                  Tokens: count(tokensOf(usage))
                }}
              />
              {questions.map((question) => (
                <Asked key={question.id} executionId={id} question={question} onAnswered={query.refetch} />
              ))}
              <Waterfall spans={spans} scale={scale} />
              <div className="card padded">
                <Value value={{ arguments: args, ...(result !== undefined && { result }) }} />
              </div>
            </>
          )
        }}
      </Loaded>
    </Page>
  )
}

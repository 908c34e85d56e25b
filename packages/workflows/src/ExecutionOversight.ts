import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { type CurrentPrincipal, type Declaration, NotFound, Presenter, SelectorSpec } from "effect-spec-agents"
import type { Oversight, OversightOptions } from "effect-spec-agents/agent"
import { Usage } from "effect-spec-agents/tools"
import { currentOwner, type DeclaredBy, inMillis, orInternal, pages, period, withheld } from "#agent"
import { Entry, type ExecutionRecord, State } from "./internal/records.ts"
import { toExecution, toSummary } from "./internal/views.ts"
import type * as Workflow from "./Workflow.ts"
import { WorkflowStore } from "./WorkflowStore.ts"

// A workflow's code makes its results, questions and errors' messages from what the owner may see. None is named here.

const Status = Schema.Literals([...State.fields.status.literals, "blocked"])
const error = Schema.optionalKey(Schema.Struct({ code: Schema.String }))
const endedAt = Schema.optionalKey(Schema.String)

const summary = {
  id: Schema.String,
  ownerId: Schema.String,
  workflow: Schema.String,
  revision: Schema.Int,
  status: Status,
  createdAt: Schema.String,
  endedAt,
  error
}

const StepOut = Schema.Struct({
  ...Struct.pick(Entry.fields, ["id", "kind", "name", "parentId", "status", "runId", "usage", "approvalId"]),
  startedAt: Schema.String,
  endedAt,
  error
})

const executions = SelectorSpec<Oversight<"executions">>()("oversee_executions", {
  kind: "list",
  paging: "optional-count",
  description: "Everyone's workflow executions in your tenant, newest first.",
  filters: { ownerId: Schema.String, workflow: Schema.String, status: Status, ...period },
  presenter: Presenter.make(Schema.Struct(summary), (record: ExecutionRecord) => ({
    ...toSummary(record),
    ownerId: record.owner.id
  })),
  audited: true
}).selector((filter) =>
  pages(
    Effect.zipWith(WorkflowStore, currentOwner, ({ repository }, { tenantId }) =>
      repository.search(tenantId, inMillis(filter))
    )
  )
)

const execution = (workflows: ReadonlyArray<Workflow.Any>) =>
  SelectorSpec<Oversight<"execution">>()("oversee_execution", {
    kind: "one",
    description: "Anyone's workflow execution in your tenant, with its steps.",
    reads: { id: Schema.String },
    presenter: Presenter.make(
      Schema.Struct({ ...summary, args: Schema.Json, usage: Usage, steps: Schema.Array(StepOut) }),
      Effect.fnUntraced(function* (record: ExecutionRecord) {
        const whole = toExecution(record, yield* orInternal((yield* WorkflowStore).repository.entries(record.id)))
        return {
          ...whole,
          ownerId: record.owner.id,
          args: workflows.find(({ name }) => name === record.workflow)?.arguments.mask(record.args) ?? withheld,
          steps: whole.steps.map((step) => (step.kind === "human" ? { ...step, name: withheld } : step))
        }
      })
    ),
    audited: true
  }).selector(
    Effect.fnUntraced(function* ({ id }) {
      const [record, { tenantId }] = [yield* orInternal((yield* WorkflowStore).repository.get(id)), yield* currentOwner]
      return record?.owner.tenantId === tenantId
        ? record
        : yield* new NotFound({ message: "There is no such execution." })
    })
  )

type Built<Stage, R> = Declaration.Built<DeclaredBy<Stage>, unknown, WorkflowStore | R, CurrentPrincipal>

/**
 * Makes the specs by which whoever passes `permission` reads every owner's executions, in their own tenant only. Each
 * call of one is audited. `workflows` say which arguments are secret.
 */
export const overseeExecutions = <R = never>(
  workflows: ReadonlyArray<Workflow.Any>,
  { permission }: Pick<OversightOptions<R>, "permission">
): {
  readonly ListExecutions: Built<typeof executions, R>
  readonly GetExecution: Built<ReturnType<typeof execution>, R>
} => ({
  ListExecutions: executions.permissions(permission),
  GetExecution: execution(workflows).permissions(permission)
})
